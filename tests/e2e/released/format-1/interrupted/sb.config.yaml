superbench:
  benchmarks:
    command:first:
      enable: true
      modes:
        - name: "local"
          proc_num: 2
      parameters:
        command: "echo '{\"metric\": \"step_time\", \"value\": 1.5, \"unit\": \"ms\", \"better\": \"lower\"}' >/dev/fd/$DATA_FD"
      weight: 1
    command:second:
      enable: true
      modes:
        - name: "local"
          proc_num: 1
      parameters:
        command: "test -e go || { touch waiting; sleep 60; }; echo '{\"metric\": \"step_time\", \"value\": 2.5, \"unit\": \"ms\", \"better\": \"lower\"}' >/dev/fd/$DATA_FD"
      weight: 1
