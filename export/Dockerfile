# An image with the model built in:
#   mer-tf export --out export/models && docker build -t mer-tf-serving export
FROM --platform=linux/amd64 tensorflow/serving:2.20.0

COPY models /models/mer_tf
COPY models.config batching.config /config/

# The image's own entry point would add a single model's flags.
ENTRYPOINT ["tensorflow_model_server", "--port=8500", "--rest_api_port=8501", \
            "--model_config_file=/config/models.config"]
