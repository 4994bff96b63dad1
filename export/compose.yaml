# Serves the versions in ./models, and picks up each new one that `mer-tf export` adds.
services:
  mer_tf:
    image: tensorflow/serving:2.20.0
    platform: linux/amd64
    entrypoint:
      - tensorflow_model_server
      - --port=8500
      - --rest_api_port=8501
      - --model_config_file=/config/models.config
    # The server has no authentication, so only this machine may reach it.
    ports:
      - 127.0.0.1:8500:8500
      - 127.0.0.1:8501:8501
    volumes:
      - ./models:/models/mer_tf:ro
      - ./models.config:/config/models.config:ro
      - ./batching.config:/config/batching.config:ro
    restart: unless-stopped
