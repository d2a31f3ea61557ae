"""Font, colours and sizes."""

from pathlib import Path

import dearpygui.dearpygui as dpg

from .names import east_asian_font, is_east_asian

FONT = Path(__file__).parents[1] / "assets" / "fonts" / "Inter-Regular.otf"
BACKDROP, PANEL, FIELD, RAISED = (18, 20, 24), (27, 30, 36), (41, 45, 54), (58, 64, 77)
TEXT = (226, 230, 238)
FAINT = (146, 154, 170)
ACCENT = (86, 182, 255)
SELECTION = (255, 190, 0)
OTHER = (255, 170, 60)  # the curves of a second run
DEEP = (38, 104, 168)
ALARM = (255, 128, 112)
COLOURS = {
    BACKDROP: ("WindowBg", "PopupBg"),
    PANEL: ("ChildBg", "ScrollbarBg", "Tab"),
    FIELD: ("FrameBg", "Button", "Separator", "Border", "TitleBg", "TitleBgActive"),
    RAISED: ("FrameBgHovered", "FrameBgActive", "ButtonHovered", "HeaderHovered", "TabHovered", "ScrollbarGrab"),
    DEEP: ("ButtonActive", "Header", "HeaderActive", "TabActive", "PlotHistogram"),
    ACCENT: ("CheckMark",),
    (*ACCENT, 130): ("SliderGrab", "SliderGrabActive"),
    TEXT: ("Text",),
    (0, 0, 0, 130): ("ModalWindowDimBg",),
}
SIZES = {
    "WindowPadding": (12, 10), "FramePadding": (8, 5), "ItemSpacing": (8, 6), "FrameRounding": (4,), "GrabRounding": (4,),
    "TabRounding": (4,), "WindowRounding": (6,), "ScrollbarSize": (10,), "GrabMinSize": (10,), "WindowBorderSize": (0,),
    "ChildBorderSize": (0,), "ItemInnerSpacing": (5, 4), "CellPadding": (3, 3),
}  # fmt: skip


class Style:
    """Binds the theme. Called with a length at 96 dots an inch, it gives that length on this screen."""

    def __init__(self, scale: float) -> None:
        self._scale = scale
        self._east_asian: int | str = 0
        with dpg.font_registry() as self._fonts:
            dpg.bind_font(dpg.add_font(str(FONT), self(16)))
        with dpg.theme() as theme:
            with dpg.theme_component(dpg.mvAll):
                for colour, names in COLOURS.items():
                    for name in names:
                        dpg.add_theme_color(getattr(dpg, f"mvThemeCol_{name}"), colour)
                for name, size in SIZES.items():
                    dpg.add_theme_style(getattr(dpg, f"mvStyleVar_{name}"), *map(self, size))
                plots = {"category": dpg.mvThemeCat_Plots}
                for name, colour in {"Line": ACCENT, "FrameBg": PANEL, "PlotBg": BACKDROP, "AxisText": FAINT}.items():
                    dpg.add_theme_color(getattr(dpg, f"mvPlotCol_{name}"), colour, **plots)
                dpg.add_theme_style(dpg.mvPlotStyleVar_PlotPadding, self(2), self(2), **plots)
                dpg.add_theme_style(dpg.mvPlotStyleVar_PlotBorderSize, 0, **plots)
                dpg.add_theme_style(dpg.mvPlotStyleVar_FitPadding, 0.06, 0.15, **plots)
                dpg.add_theme_style(dpg.mvPlotStyleVar_LineWeight, 1.5 * scale, **plots)
            with dpg.theme_component(dpg.mvButton, enabled_state=False):
                dpg.add_theme_color(dpg.mvThemeCol_Text, (96, 102, 115))
                for name in ("Button", "ButtonHovered", "ButtonActive"):
                    dpg.add_theme_color(getattr(dpg, f"mvThemeCol_{name}"), (33, 36, 43))
        dpg.bind_theme(theme)

    def narrow(self, group: str, pages: list[str]) -> None:
        """Less padding for the tabs in a group, and the usual on their pages. A tab bar itself takes no theme."""
        for tags, padding in (([group], (5, 5)), (pages, SIZES["FramePadding"])):
            with dpg.theme() as theme, dpg.theme_component(dpg.mvAll):
                dpg.add_theme_style(dpg.mvStyleVar_FramePadding, *map(self, padding))
            for tag in tags:
                dpg.bind_item_theme(tag, theme)

    def choose_font(self, tag: str, text: str) -> None:
        """Ours, unless the item is to show a script that it lacks."""
        if is_east_asian(text) and not self._east_asian and (file := east_asian_font()):
            self._east_asian = dpg.add_font(file, self(18), parent=self._fonts)
        dpg.bind_item_font(tag, self._east_asian if is_east_asian(text) else 0)

    def __call__(self, length: float) -> int:
        return round(length * self._scale)
