"""Learning rates, and the optimiser of every default model."""

from typing import Any

from tf_meshcnn.app.running.runtime import tf, tf_keras

WARM_UP_STEPS = 200
LOWEST_SHARE = 0.005  # of the peak rate


class WarmedUp(tf_keras.optimizers.schedules.LearningRateSchedule):
    """Another schedule, reached in a straight line over the first `steps`."""

    def __init__(self, rates: Any, steps: float) -> None:
        self.rates = rates
        self.steps = steps

    def __call__(self, step: tf.Tensor) -> tf.Tensor:
        return self.rates(step) * tf.minimum((tf.cast(step, tf.float32) + 1) / self.steps, 1)

    def get_config(self) -> dict[str, Any]:
        return {"rates": self.rates, "steps": self.steps}


class Trapezoid(tf_keras.optimizers.schedules.LearningRateSchedule):
    """A plateau, then a straight fall over the last half. A run on its plateau can be lengthened."""

    def __init__(self, peak: float, steps: int) -> None:
        self.peak = peak
        self.steps = steps

    def __call__(self, step: tf.Tensor) -> tf.Tensor:
        return self.peak * tf.clip_by_value(2 * (1 - tf.cast(step, tf.float32) / self.steps), LOWEST_SHARE, 1)

    def get_config(self) -> dict[str, Any]:
        return {"peak": self.peak, "steps": self.steps}


def adam(peak: float, steps: int, clip: float = 1.0) -> Any:
    """The legacy class updates each variable in one fused op, which matters for small models on a CPU."""
    rates = WarmedUp(Trapezoid(peak, steps), min(WARM_UP_STEPS, 1 + steps / 10))
    return tf_keras.optimizers.legacy.Adam(rates, beta_2=0.99, global_clipnorm=clip)
