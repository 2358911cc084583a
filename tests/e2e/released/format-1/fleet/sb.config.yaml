superbench:
  benchmarks:
    command:
      enable: true
      modes:
        - name: "local"
          proc_num: 1
      parameters:
        command: "echo '{\"metric\": \"step_time\", \"value\": 1.5, \"unit\": \"ms\", \"better\": \"lower\"}' >/dev/fd/$DATA_FD"
