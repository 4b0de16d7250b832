"""Draw the tutorial's pictures from the demo: `python -m Testing.extension.make_pictures`."""

import numpy as np
import slicer
from PIL import Image

from Testing.extension.desktop import application
from Testing.extension.desktop.slice_view import SliceView
from Testing.extension.scenes import finish

IMAGES = application.ROOT / "docs" / "images"


def main():
    application.start()
    widget = application.open_panel()
    panel, views = widget.panel, [SliceView("Red"), SliceView("Green")]
    panel.running.demoButton.click()
    finish(panel)
    application.save_panel_picture(widget, IMAGES / "slicer-result.png")
    Image.fromarray(np.hstack([view.render() for view in views])).save(IMAGES / "slicer-views.png")

    # The same scans, as if the user had loaded them.
    for role, selector in panel.scans.current.selectors.items():
        selector.read().SetName(f"phantom_{role}")
    slicer.mrmlScene.RemoveNode(panel.result.record)
    panel.scans.widget.collapsed = False
    application.save_panel_picture(widget, IMAGES / "slicer-scans.png")
    application.close_panel(widget)


if __name__ == "__main__":
    main()
