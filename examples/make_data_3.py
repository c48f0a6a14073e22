"""Print data_3.csv: a red disc among blue points, and a red corner."""

import numpy as np

if __name__ == "__main__":
    print("x,y,Class\ncontinuous,continuous,discrete\n,,class")
    for x, y in np.random.default_rng(3).uniform(0.02, 0.98, (120, 2)).round(4):
        is_red = np.hypot(x - 0.38, y - 0.6) < 0.27 or x - y > 0.55
        print(f"{x},{y},{'C2' if is_red else 'C1'}")
