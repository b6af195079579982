"""The trained models that ship with the package; `sayso.training` makes each of them."""

from pathlib import Path

FOLDER = Path(__file__).parent
