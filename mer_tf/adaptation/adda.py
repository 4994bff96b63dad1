"""Adversarial discriminative domain adaptation with a Wasserstein critic (Chen 2018, Table 3.2)."""

from mer_tf.backend import Tensor, keras, tf

_LOGGED = ("critic_loss", "encoder_loss", "wasserstein", "anchor")


class WassersteinADDA(keras.Model):
    """Trains `target_encoder` until `critic` cannot tell its output from the source's.

    One batch for `fit` is a pair of tuples, for I critic updates:

    - I batches of the source's representations. The source encoder is frozen, so those are worked
      out once, beforehand;
    - I + 1 batches of the target's inputs. The last is for the encoder's update.

    Args:
        critic: its layers bring their own weight clip, as a constraint.
        penalty: the weight of a gradient penalty (Gulrajani et al. 2017), for a critic with no clip.
        anchor: the weight of a loss that keeps the target's songs placed among each other as the
            source encoder and the regressor place them. It leaves a common offset free.
        update_statistics: run the encoder's update in training mode, which moves its batch-norm
            statistics to the target.
    """

    def __init__(
        self,
        source_encoder: keras.Model,
        target_encoder: keras.Model,
        regressor: keras.Model,
        critic: keras.Model,
        *,
        penalty: float = 0.0,
        anchor: float = 0.0,
        update_statistics: bool = False,
        seed: int = 0,
    ) -> None:
        super().__init__()
        source_encoder.trainable = regressor.trainable = False
        self.source_encoder, self.target_encoder = source_encoder, target_encoder
        self.regressor, self.critic = regressor, critic
        self.penalty, self.anchor = penalty, anchor
        self.update_statistics = update_statistics
        self.seeds = keras.random.SeedGenerator(seed)
        self.trackers = [keras.metrics.Mean(name) for name in _LOGGED]
        self.built = True

    def compile(
        self,
        encoder_optimizer: keras.Optimizer,
        critic_optimizer: keras.Optimizer,
        **options: object,
    ) -> None:
        super().compile(encoder_optimizer, jit_compile=False, **options)
        self.critic_optimizer = critic_optimizer
        encoder_optimizer.build(self.target_encoder.trainable_variables)
        critic_optimizer.build(self.critic.trainable_variables)

    @property
    def optimizers(self) -> list[keras.Optimizer]:
        return [self.optimizer, self.critic_optimizer]

    @property
    def metrics(self) -> list[keras.Metric]:
        return list(self.trackers)

    def call(self, inputs: Tensor) -> Tensor:
        """A batch of the target's inputs to their emotion, (batch, axes)."""
        return self.regressor(self.target_encoder(inputs, training=False), training=False)

    def train_step(self, data: tuple[Tensor, Tensor]) -> dict[str, Tensor]:
        """One iteration, on batches of shape (batch, ...). Gives each logged scalar's running mean."""
        source, target = data
        for representations, inputs in zip(source, target[:-1], strict=True):
            seen = self.target_encoder(inputs, training=False)
            critic_loss, estimate = self._update_critic(representations, seen)
        encoder_loss, drift = self._update_encoder(target[-1])
        values = (critic_loss, encoder_loss, estimate, drift)
        for tracker, value in zip(self.trackers, values, strict=True):
            tracker.update_state(value)
        return {tracker.name: tracker.result() for tracker in self.trackers}

    def _update_critic(self, source: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        """Two (batch, ...) representations to the scalar loss and Wasserstein estimate."""
        with tf.GradientTape() as tape:
            of_source, of_target = tf.split(self.critic(tf.concat([source, target], 0)), 2)
            estimate = tf.reduce_mean(of_source) - tf.reduce_mean(of_target)
            loss = -estimate
            if self.penalty:
                loss += self.penalty * self._gradient_penalty(source, target)
        _descend(self.critic_optimizer, tape, loss, self.critic)
        return loss, estimate

    def _update_encoder(self, target: Tensor) -> tuple[Tensor, Tensor]:
        """The target's (batch, ...) inputs to the scalar loss and the anchor's part in it."""
        drift = tf.constant(0.0)
        original = self.source_encoder(target, training=False) if self.anchor else None
        with tf.GradientTape() as tape:
            representation = self.target_encoder(target, training=self.update_statistics)
            loss = -tf.reduce_mean(self.critic(representation))
            if self.anchor:
                emotions = [self.regressor(x, training=False) for x in (representation, original)]
                drift = _relative_change(representation, original) + _relative_change(*emotions)
                loss += self.anchor * drift
        _descend(self.optimizer, tape, loss, self.target_encoder)
        return loss, drift

    def _gradient_penalty(self, source: Tensor, target: Tensor) -> Tensor:
        """A scalar, from points between two (batch, ...) representations."""
        shape = [tf.shape(source)[0]] + [1] * (len(source.shape) - 1)
        between = target + keras.random.uniform(shape, seed=self.seeds) * (source - target)
        with tf.GradientTape() as tape:
            tape.watch(between)
            scores = self.critic(between)
        slopes = tf.reshape(tape.gradient(scores, between), [shape[0], -1])
        # One-sided: a critic that must have slope 1 everywhere pushes even equal domains about.
        return tf.reduce_mean(tf.nn.relu(tf.sqrt(tf.reduce_sum(slopes**2, 1) + 1e-12) - 1) ** 2)


def _descend(
    optimizer: keras.Optimizer, tape: tf.GradientTape, loss: Tensor, model: keras.Model
) -> None:
    """One step of `model` down the scalar `loss`."""
    # Replicas' gradients are summed, and each loss is already a mean.
    share = tf.constant(1 / tf.distribute.get_strategy().num_replicas_in_sync)
    variables = model.trainable_variables
    optimizer.apply(tape.gradient(loss, variables, output_gradients=share), variables)


def _relative_change(new: Tensor, old: Tensor) -> Tensor:
    """The variance of the change over (batch, ...), as a share of the old values' variance."""
    spread = tf.reduce_sum(tf.math.reduce_variance(old, axis=0)) + 1e-9
    return tf.reduce_sum(tf.math.reduce_variance(new - old, axis=0)) / spread
