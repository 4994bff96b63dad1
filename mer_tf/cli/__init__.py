"""The `mer-tf` command."""


def main() -> None:
    import os

    # Scoring uses one thread in each process. Starting a pool of them would only cost time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

    from mer_tf.cli import adapting, common, scoring, tools

    app = common.new_app()
    app.info.help = "How music feels, as valence and arousal from -1 to 1."
    commands = (scoring.predict, scoring.evaluate, adapting.suggest, adapting.adapt)
    for command in (*commands, tools.features, tools.tune, tools.export):
        app.command()(command)
    common.run(app)
