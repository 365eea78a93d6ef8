"""Where each command of the shared table is done in a notebook. One that is not named here is the workbench's."""

# By web/commands.ts, so that they work while the kernel is busy.
IN_BROWSER = frozenset(
    {
        *("zoom_in", "zoom_out", "actual_size", "fit", "palette", "export_png", "find", "problems"),
        *("prefer_outline", "prefer_inspector", "prefer_minimap", "prefer_wheel_zooms"),
        *("theme_system", "theme_light", "theme_dark"),
    }
)

LACKING = {
    "quit": "A view lasts as long as its cell's output. `view.close()` ends it.",
    "export_pdf": "PDF is painted by Qt, which a view never loads. Export SVG, or call `onnxlens.render`.",
    "prefer_open_all": "A view keeps no preferences from one model to the next. Call `view.unfold()`.",
}

# What an HTML file can do: the browser's own, and those of web/offline/link.ts.
OFFLINE = IN_BROWSER | {
    "back",
    "forward",
    "select_none",
    "toggle",
    "open_all",
    "overview",
    "every_operator",
    "enter",
    "leave",
    "properties",
}
