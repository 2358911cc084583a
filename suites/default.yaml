# What `gpuvet run` runs when it is given no suite: every built-in measurement, with its default parameters.
# The timeouts end a hang. They are far above what a healthy machine with 8 GPUs needs.
superbench:
  var:
    each_gpu: &each_gpu
      enable: true
      timeout: 600
      modes:
        - name: local
          proc_num: auto
    once: &once
      enable: true
      timeout: 1800
      modes:
        - name: local
  benchmarks:
    gemm-flops: *each_gpu
    cublaslt-gemm: *each_gpu
    tensor-flops: *each_gpu
    gpu-stream: *once
    kernel-launch: *each_gpu
    mem-bw:
      <<: *each_gpu
      # GPUs share PCIe switches and host memory, so together they would slow one another.
      modes:
        - name: local
          proc_num: auto
          parallel: no
    gpu-copy-bw: *once
    nvbandwidth: *once
    gpu-exact: *each_gpu
    gpu-memtest: *each_gpu
    gpu-burn: *once
    cpu-stream: *once
    cpu-memory-bw-latency: *once
    cpu-hpl: *once
