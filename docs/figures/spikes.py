"""Draws spikes.png, the picture of the README."""

from pathlib import Path

import matplotlib.pyplot as plt

import cvxplap as cl

figure, axes = plt.subplots(1, 2, figsize=(8, 2.9), subplot_kw={"projection": "3d"})
for ax, p, title in zip(
    axes, (2, 4), ("p = 2 forgets the two labels", "p = 4 interpolates them"), strict=True
):
    solution = cl.solve(cl.paper_2d(5000, 0.04, p))
    ax.plot_trisurf(
        *solution.model.graph.points.T,
        solution.values,
        cmap="viridis",
        vmin=0,
        vmax=1,
        linewidth=0,
        antialiased=False,
    )
    ax.scatter([0.2, 0.8], [0.5, 0.5], [0, 1], color="crimson", marker="D", depthshade=False)
    ax.set(xticks=[], yticks=[], zticks=[], zlim=(0, 1))
    ax.set_title(title, y=0.95)
    ax.view_init(14, -75)
    ax.set_box_aspect((1.5, 1.2, 0.8), zoom=1.45)
figure.subplots_adjust(0, 0, 1, 0.95, 0)
figure.savefig(Path(__file__).with_suffix(".png"), dpi=100)
