"""From trained members to a bundle: export, calibration, evaluation and the report.

Every figure comes from the exported bundle, run by `cropward_robot`. Only `export` loads TensorFlow.
"""
