# Loads every GPU for a given time, and checks every answer:
#   gpuvet run burn-in -C superbench.var.time=28800
# The time is cut into 20 equal jobs, so `gpuvet run --resume` repeats at most a twentieth of it.
superbench:
  var:
    # In seconds. Starting the jobs adds a second or so to each.
    time: 3600
    share: &share
      time: ${superbench.var.time}
      time_share: 0.05
    job: &job
      enable: true
      # Only a hang takes twenty times its share.
      timeout: ${superbench.var.time}
      parameters: *share
  monitor:
    enable: true
    sample_interval: 10
  benchmarks:
    gpu-memtest:cold: *job
    gpu-burn:tensor:
      <<: *job
      parameters: {<<: *share, tensor_core: true}
      matrix:
        part: [1, 2, 3, 4, 5, 6, 7, 8]
    gpu-exact:
      <<: *job
      matrix:
        part: [9, 10, 11]
    gpu-burn:pulse:
      <<: *job
      parameters: {<<: *share, tensor_core: true, pulse: 0.2}
      matrix:
        part: [12, 13, 14]
    gpu-burn:fp32:
      <<: *job
      matrix:
        part: [15, 16]
    gpu-burn:fp64:
      <<: *job
      parameters: {<<: *share, doubles: true, part: 17}
    gpu-memtest:hot:
      <<: *job
      matrix:
        part: [18, 19]
