"""An operator's documentation as HTML that holds no raw markup and loads nothing."""

from functools import lru_cache


@lru_cache(maxsize=64)
def markdown_to_html(text: str) -> str:
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark", {"html": False}).enable("table").disable("image")
    # The links are relative to onnx's own repository and lead nowhere from here.
    parser.add_render_rule("link_open", lambda *_: "")
    parser.add_render_rule("link_close", lambda *_: "")
    html: str = parser.render(text)
    return html.replace("<pre>", '<pre style="white-space: pre-wrap; font-size: 11px">')
