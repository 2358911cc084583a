# The CPU and its memory. Needs no GPU.
superbench:
  var:
    once: &once
      enable: true
      timeout: 1800
      modes:
        - name: local
  benchmarks:
    cpu-stream: *once
    cpu-memory-bw-latency: *once
    cpu-hpl: *once
