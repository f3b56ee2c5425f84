"""Whether 20 trials of tuning mend a poorly set method, judged by true test accuracy on Grid.

python benchmarks/search.py DATA
"""

import sys
from pathlib import Path

import numpy as np
from tasks import TASKS

import pu_keras as pu

task = TASKS["grid"](Path(sys.argv[1]), 0)
poor = pu.train(task.data, method="vpu", epochs=10, learning_rate=1e-4, options={"weight": 3.0})
tuned = pu.tune(task.data, method="vpu", epochs=10, trials=20)
for name, classifier in (("Poorly set", poor), ("Tuned", tuned)):
    print(f"{name}: {np.mean(classifier.predict(task.x_test) == task.y_test):.4f}")
