"""A page's text and tables, without a browser."""

import html
import json
import re
from html.parser import HTMLParser


class Reading(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.html, self.tags, self._texts = html, set(), []
        self.feed(re.sub(r"<(script|style)>.*?</\1>", "", html, flags=re.DOTALL))
        self.text = " ".join(" ".join(self._texts).split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self._texts.append(data)

    def part(self, tag, name=None):
        opening = f'<{tag} id="{name}">' if name else f"<{tag}>"
        return Reading(re.search(f"{opening}.*?</{tag}>", self.html, re.DOTALL)[0])

    @property
    def rows(self):
        rows = re.findall("<tr.*?</tr>", self.html, re.DOTALL)
        return [[Reading(cell).text for cell in re.findall("<t[hd][ >].*?</t[hd]>", row)] for row in rows]


def dials(reading):
    """For each dial's subject, the texts at each value."""
    found = (json.loads(html.unescape(text)) for text in re.findall(r"data-stops='([^']*)'", reading.html))
    stops = (stop for dial in found for stop in dial)
    return {stop["value"].removesuffix(" (as assumed)"): stop for stop in stops}
