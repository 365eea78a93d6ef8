"""Rebuild assets/fonts and assets/icons from the unpacked npm packages inter-ui and lucide-static.

    python scripts/make_assets.py INTER_UI_FOLDER LUCIDE_STATIC_FOLDER      (needs fonttools and brotli)

The fonts lose kerning and ligatures, so that a text's width is the sum of its letters' in every painter.
"""

import json
import re
import shutil
import sys
from pathlib import Path

from fontTools import subset
from fontTools.ttLib import TTFont

ASSETS = Path(__file__).parent.parent / "assets"
LETTERS = "20-7e,a0-17f,370-3ff,400-45f,2013,2014,2018,2019,201c,201d,2022,2026,2039,203a,2190-2193,2212,221e,2318"
ICONS = """
arrow-down arrow-left arrow-right arrow-up arrow-down-to-line arrow-up-to-line book-open box boxes check chevron-down
chevron-left chevron-right chevron-up circle circle-alert circle-check circle-dot clipboard-paste command copy
corner-down-right crosshair download ellipsis external-link eye fast-forward file file-down fold-vertical folder-open
grid-3x3 history infinity info layers link list-tree locate log-in map maximize maximize-2 minimize-2 minus moon
octagon-x panel-left panel-right pause pencil pin play plus redo-2 redo-dot refresh-cw rotate-ccw save scan scissors
search square step-back step-forward sun table trash-2 triangle-alert undo-2 unfold-vertical wrench x zoom-in zoom-out
arrow-down-to-dot arrow-up-from-dot
"""


def make_fonts(package):
    widths = {}
    for weight in ("Regular", "SemiBold"):
        font = TTFont(package / "web" / f"Inter-{weight}.woff2", recalcTimestamp=False)
        subsetter = subset.Subsetter(subset.Options(layout_features=[], hinting=False, name_IDs=["*"]))
        subsetter.populate(unicodes=subset.parse_unicodes(LETTERS))
        subsetter.subset(font)
        for flavor, suffix in ((None, "ttf"), ("woff2", "woff2")):
            font.flavor = flavor
            font.save(ASSETS / "fonts" / f"Inter-{weight}.{suffix}")
        units = font["head"].unitsPerEm
        widths[weight] = {
            chr(code): round(font["hmtx"][name][0] / units, 4) for code, name in font.getBestCmap().items()
        }
    (ASSETS / "fonts" / "widths.json").write_text(json.dumps(widths, separators=(",", ":")) + "\n")
    shutil.copyfile(package / "LICENSE.txt", ASSETS / "fonts" / "LICENSE.txt")


def make_icons(package):
    icons = {}
    for name in sorted(ICONS.split()):
        drawing = re.search(r"<svg.*?>(.*)</svg>", (package / "icons" / f"{name}.svg").read_text(), re.DOTALL)
        icons[name] = re.sub(r"\s*\n\s*", " ", drawing[1].strip())
    (ASSETS / "icons" / "icons.json").write_text(json.dumps(icons, indent=0) + "\n")
    shutil.copyfile(package / "LICENSE", ASSETS / "icons" / "LICENSE.txt")


if __name__ == "__main__":
    make_fonts(Path(sys.argv[1]))
    make_icons(Path(sys.argv[2]))
