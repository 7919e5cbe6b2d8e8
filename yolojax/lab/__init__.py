"""A laboratory for box losses: checks, the DIoU paper's simulation, and pictures."""

from yolojax.lab.checks import check_loss
from yolojax.lab.landscapes import draw_landscapes
from yolojax.lab.simulation import simulate
from yolojax.lab.simulation_plots import draw_errors, draw_final_errors
from yolojax.lab.textbook import draw_textbook_cases
from yolojax.lab.trajectories import draw_trajectories

__all__ = [
    "check_loss",
    "draw_errors",
    "draw_final_errors",
    "draw_landscapes",
    "draw_textbook_cases",
    "draw_trajectories",
    "simulate",
]
