# Give this after compose.yaml to turn batching on. The server refuses the file while batching is off.
services:
  mer_tf:
    command:
      - --enable_batching=true
      - --batching_parameters_file=/config/batching.config
