# The ground of SuperBench's default config, with adaptive stopping and one or two models of each family.
# What a machine has no hardware, memory or optional software for is left out, and named in the verdict.
# The timeouts end a hang. They are far above what a healthy machine with 8 GPUs needs.
superbench:
  # It fits itself to the GPUs that it finds, so one that is lost, or none at all, must not pass.
  expect_gpus: auto
  var:
    host: &host
      enable: true
      timeout: 900
      modes:
        - name: local
    all_gpus: &all_gpus
      <<: *host
      where: gpu
    each_gpu: &each_gpu
      <<: *all_gpus
      modes:
        - name: local
          proc_num: auto
    # These need a library or program that a healthy machine may lack.
    library: &library
      <<: *each_gpu
      optional: true
    joined: &joined
      <<: *library
      modes:
        - name: torch.distributed
          node_num: 1
          proc_num: auto
    training: &training
      engine: graph
      precision: [float32, float16]
      exclude_copy_time: true
      sample_count: 128
      max_time: 2.5
      tolerance: 0.5
  benchmarks:
    gpu-burn:
      <<: *all_gpus
      optional: true
      parameters: {time: 15, tensor_core: true}
    gpu-exact: *each_gpu
    gpu-memtest: *each_gpu

    nccl-bw:default:
      <<: *host
      where: gpus
      optional: true
      parameters: {maxbytes: 1G}
    nccl-bw:gdr-only:
      <<: *host
      where: [gpus, infiniband]
      optional: true
      modes:
        - name: local
          env: {NCCL_P2P_DISABLE: 1, NCCL_SHM_DISABLE: 1, NCCL_NET_GDR_LEVEL: SYS, NCCL_MIN_NCHANNELS: 16}
      parameters: {maxbytes: 256M}
    ib-loopback:
      <<: *host
      where: infiniband
      optional: true
      parameters: {ib_dev: all, msg_size: 8388608, iters: 2000}

    disk-benchmark:
      <<: *host
      optional: true
      parameters: {duration: 2}
    cpu-memory-bw-latency:
      <<: *host
      parameters: {tests: [bandwidth_matrix, latency_matrix, max_bandwidth], max_time: 0.5}

    mem-bw:
      <<: *each_gpu
      # GPUs share PCIe switches and host memory, so together they would slow one another.
      modes:
        - name: local
          proc_num: auto
          parallel: no
      parameters: {max_time: 0.5}
    # Every copy is checked, so there is no run for correctness alone.
    gpu-copy-bw:perf:
      <<: *all_gpus
      parameters: {mem_type: [htod, dtoh, dtod], max_time: 0.2}
    nvbandwidth:
      <<: *all_gpus
      parameters:
        buffer_size: 128
        max_time: 0.3
        test_cases:
          - host_to_device_memcpy_ce
          - device_to_host_memcpy_ce
          - host_to_device_memcpy_sm
          - device_to_host_memcpy_sm
    gpu-stream:
      <<: *all_gpus
      parameters: {block_sizes: 512, max_time: 0.2}
    kernel-launch:
      <<: *each_gpu
      parameters: {interval: 0, max_time: 0.5}

    gemm-flops:burst:
      <<: *library
      parameters: {rates: burst, tune_time: 1, max_time: 0.5}
    gemm-flops:
      <<: *library
      gpu_memory: 6
      parameters: {rates: sustained, precision: [tf32_tc, bf16_tc, fp16_tc], tune_time: 0.5, max_time: 3}
    cudnn-function:
      <<: *library
      parameters: {max_time: 0.3}
    cublas-function:
      <<: *library
      parameters: {max_time: 0.3}
    matmul:
      <<: *library
      gpu_memory: 9
      parameters: {max_time: 2}
    sharding-matmul:
      <<: *joined
      where: gpus
      gpu_memory: 9
      parameters: {max_time: 2}
    computation-communication-overlap:
      <<: *joined
      where: gpus
      parameters: {max_time: 3}

    ort-inference:
      <<: *library
      parameters: {pytorch_models: resnet50, precision: float32, batch_size: 1, max_time: 2}
    tensorrt-inference:
      <<: *library
      parameters: {pytorch_models: resnet50, precision: fp16, batch_size: 1}

    model-benchmarks:text:
      <<: *joined
      gpu_memory: 7
      models: [gpt2-small, bert-base]
      parameters: {<<: *training, batch_size: 8, seq_len: 224}
    model-benchmarks:large-text:
      <<: *joined
      gpu_memory: 30
      models: [gpt2-large, bert-large]
      parameters: {<<: *training, batch_size: 8, seq_len: 224}
    model-benchmarks:lstm:
      <<: *joined
      gpu_memory: 7
      models: [lstm]
      # Nearly all of its step is two calls to cuDNN.
      parameters: {<<: *training, engine: eager, batch_size: 128, seq_len: 32}
    model-benchmarks:cnn:
      <<: *joined
      gpu_memory: 9
      models: [resnet50, vgg16]
      parameters: {<<: *training, batch_size: 32}
    model-benchmarks:densenet:
      <<: *joined
      gpu_memory: 9
      models: [densenet169]
      # Each layer has a shape of its own, for which cuDNN times its kernels in every precision.
      parameters: {<<: *training, batch_size: 32, precision: float16}
