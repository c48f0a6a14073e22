"""The table that `weald baseline --demo` runs on. CREDIT.md says whose it is."""

from pathlib import Path

DEMO = Path(__file__).with_name("heart.csv")
DEMO_TARGET = "disease"
DEMO_CREDIT = "UCI Heart Disease, Cleveland (Janosi, Steinbrunn, Pfisterer and Detrano, 1988)"
