"""Constants that the network in torch and the one in numpy share."""

# The share of the bucket that an agent aims to keep in hand. Below that, its gates hold back.
USUAL_FILL = 0.6
# Twenty times 0.05 must buy a look, whatever the rounding.
ROUNDING = 1e-4
# An untrained gate looks on about half of the steps.
FIRST_RATE = 0.5
# Adam moves each weight at about one pace, and the one weight of a gate's clock or caution has further to go.
TERM_SPEED = 5.0
# With this added to its tilt, an untrained FiGAR also looks on about half of the steps.
FIRST_TILT = 2.0
# The same for the layer that predicts the log of the forecast's error, which ranges over several units.
UNCERTAINTY_SPEED = 3.0
# The log of an age is divided by this, to be of a size with that layer's other inputs.
LOG_AGE_SCALE = 3.0
# A forecaster's output of 1 stands for a change of this many deviations in one step.
FORECAST_STEP = 0.1


def feedback_of(agent: str) -> float:
    """Return what a full bucket adds to a gate's logit, over an empty one.

    A fixed period gets enough to pay for episodes' first looks, and too little to make it uneven.
    """
    return 1.0 if agent == "periodic" else 10.0
