"""A pool's recent history, small enough for a table row. SVG, since a page has fifty."""

from __future__ import annotations

from django.utils.safestring import SafeString, mark_safe

from dashboard.services.fleet.samples import Series

WIDTH, HEIGHT = 96, 22


def sparkline(series: Series) -> SafeString:
    """Obtained as a line, with the shortfall above it. Only numbers go into the markup."""
    counts = [n for sample in series.samples for n in sample.values or () if n is not None]
    step, length = (HEIGHT - 4) / max(1, max(counts, default=0)), series.end - series.start
    line, shapes, tips, pen = [], [], [], "M"
    for sample, until in series.periods():
        left, right = (WIDTH * (at - series.start) / length for at in (sample.at, until))
        wanted, had = (sample.values or (None, None))[:2]
        across = f'x="{min(left, WIDTH - 1):.1f}" width="{max(right - left, 1):.1f}"'
        if had is None:
            pen, tip = "M", "Not observed"
        else:
            level = HEIGHT - 2 - had * step
            line.append(f"{pen}{left:.1f} {level:.1f}H{right:.1f}")
            pen, tip = "L", f"{had:,} of {'?' if wanted is None else format(wanted, ',')}"
            if wanted is not None and wanted > had:
                tip = f"{had:,} of at least {wanted:,}" if series.open_ended else tip
                tall = max(3, (wanted - had) * step)
                box = f'{across} y="{level - tall:.1f}" height="{tall:.1f}"'
                shapes.append(f'<rect class="short" {box}/>')
        if until > sample.at:
            kind = "unobserved" if None in (had, wanted) else "observed"
            tips.append(
                f'<rect class="{kind}" {across} height="{HEIGHT}"><title>{tip}</title></rect>'
            )
    inside = f'{"".join(shapes)}<path d="{"".join(line)}"/>{"".join(tips)}'
    size = f'viewBox="0 0 {WIDTH} {HEIGHT}"'
    return mark_safe(f'<svg class="sparkline" {size} aria-hidden="true">{inside}</svg>')
