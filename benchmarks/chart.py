"""A bar chart as SVG."""

from html import escape

_ROW, _LABELS, _BARS = 26, 140, 380


def bars(panels: dict[str, tuple[dict[str, float], str]]) -> str:
    """Draw a panel for each title, from its values by name and their format."""
    parts, y = [], 0
    for title, (values, style) in panels.items():
        y += _ROW
        parts.append(f'<text x="10" y="{y}" font-weight="bold">{escape(title)}</text>')
        for name, value in values.items():
            y += _ROW
            width = round(_BARS * value / max(values.values()))
            colour = "#1f6feb" if name == "enbr" else "#8c959f"
            parts += [
                f'<text x="10" y="{y}">{escape(name)}</text>',
                f'<rect x="{_LABELS}" y="{y - 14}" width="{width}" height="18" fill="{colour}"/>',
                f'<text x="{_LABELS + width + 6}" y="{y}">{value:{style}}</text>',
            ]
        y += _ROW // 2
    size = f'width="{_LABELS + _BARS + 60}" height="{y}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    )
    return "\n".join([head, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])
