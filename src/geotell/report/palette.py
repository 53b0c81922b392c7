"""The colours and shapes of the figures."""

INK, MUTED, GRID, PAPER = "#1c2430", "#5a6472", "#e6e9ed", "#ffffff"
BLUE, ORANGE, GREY, PALE = "#0b62a4", "#d55e00", "#9aa3ae", "#d5dae0"
SEA, LAND = "#f7fafc", "#dfe3e8"

# Okabe and Ito's colours, then Tol's: both stay apart for colour-blind readers.
SERIES_COLOURS = (
    *(BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),
    *("#332288", "#882255", "#999933", "#44aa99", "#333333", GREY),
)
# One more than the colours, so that a pair of the two comes back only after 156 setups.
SERIES_SHAPES = (
    *("circle", "triangle-up", "square", "diamond", "cross", "triangle-down"),
    "M0,-1.3L.35,-.45L1.25,-.4L.55,.2L.8,1.1L0,.6L-.8,1.1L-.55,.2L-1.25,-.4L-.35,-.45Z",
    *("M-1,-1H1L-1,1H1Z", "triangle-right", "M-1.3,-.5H1.3V.5H-1.3Z", "triangle-left"),
    *("M-.5,-1.3H.5V1.3H-.5Z", "M-1,-1V1L1,-1V1Z"),
)

IN_THE_DARK = {
    **{INK: "#e4e8ee", MUTED: "#a3adba", GRID: "#2a323d", PAPER: "#14181f"},
    **{BLUE: "#5b9cf0", ORANGE: "#f58634", GREY: "#7d8794", PALE: "#39424e"},
    **{SEA: "#181e27", LAND: "#343d49", "#009e73": "#1fbf92", "#56b4e9": "#a5e3f7"},
    **{"#332288": "#a595f5", "#882255": "#e0567f", "#333333": "#dddddd", "#e69f00": "#f2cb4b"},
}
"""What the page shows in their place in dark mode. The files stay light, for print."""
