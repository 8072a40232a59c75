"""One call of `fit` or `revise`. The page runs it, and offers it as a command and as Python, from the same options."""

import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gainwise as gw
from gainwise._app.settings import STATEMENTS, CaseFile, Settings, TypedGains, as_csv


@dataclass(frozen=True)
class FitCall:
    cases: CaseFile | None
    saved_rule: Path | None
    options: dict[str, Any]  # keywords that take no file
    files: dict[str, tuple[str, str]]  # by flag, a small table's name and text

    @classmethod
    def of(cls, settings: Settings, saved: gw.Rule | None) -> "FitCall":
        stakes = settings.stakes
        options: dict[str, Any] = {"prior": _filled(stakes.shares), "at_most": _filled(stakes.at_most)}
        for name in STATEMENTS:
            options[name] = [line.strip() for line in settings.statements.get(name, "").splitlines() if line.strip()]
        options["let"] = {name.strip(): x.strip() for name, _, x in (line.partition("=") for line in options["let"])}
        options["on_average"] = settings.on_average
        tables = {"losses" if stakes.losses else "gains": stakes.csv()}
        if saved is None:
            options |= {"ignore": settings.ignore, "model": settings.model != "auto" and settings.model}
            if prices := _filled(settings.prices):
                tables["tests"] = as_csv([("test", "price"), *prices.items()])
            if settings.bins and settings.model == "scorecard":
                tables["bins"] = settings.bins_csv()
        else:
            options |= {"no_limits": settings.no_limits, "no_overrides": settings.no_limits}
            own = TypedGains.of(saved.gains)
            tables = {} if (stakes.csv(), stakes.losses) == (own.csv(), own.losses) else tables
            if not (tables or any(options.values())):
                return cls(None, settings.saved_rule, {}, {})
        options = {**(settings.roles if settings.cases else {}), **options, "accept": settings.accept}
        taken = settings.cases.path.name.lower() if settings.cases else ""
        files = {flag: (f"{flag}{'-2' * (taken == f'{flag}.csv')}.csv", text) for flag, text in tables.items()}
        return cls(settings.cases, settings.saved_rule, {name: x for name, x in options.items() if x}, files)

    @property
    def only_opens(self) -> bool:
        return self.saved_rule is not None and not (self.options or self.files)

    def run(self, folder: Path, cases: Any, saved: gw.Rule | None) -> gw.Rule:
        """`cases` and `saved` are its own, opened."""
        keywords = dict(self.options)
        for flag, (name, text) in self.files.items():
            (path := folder / name).write_text(text, "utf-8", newline="")
            if flag in ("gains", "losses"):
                keywords["gains"] = gw.read_gains(path, losses=flag == "losses", decimal=self.decimal)
            else:
                keywords[flag] = path
        if saved is None:
            return gw.fit(cases, **keywords)
        return saved if self.only_opens else saved.revise(cases, **keywords)

    def command(self) -> str:
        start = ["gainwise", "revise" if self.saved_rule else "fit", *([self.cases.path.name] if self.cases else [])]
        options = {"rule": self.saved_rule.name} if self.saved_rule else {}
        options |= {flag: name for flag, (name, _) in self.files.items()}
        options |= {**self.options, **(self.cases.reading if self.cases else {}), "output": self.rule_name}
        return " \\\n  ".join([shlex.join(start), *flags(options)])

    def python(self) -> str:
        cases = "None"
        if self.cases:
            cases = repr(self.cases.path.name)
            reading = "".join(f", {name}={value!r}" for name, value in self.cases.reading.items())
            cases = f"gw.open_cases({cases}{reading})" if reading else cases
        keywords = {name: repr(value) for name, value in self.options.items()}
        for flag, (name, _) in self.files.items():
            further = ", losses=True" * (flag == "losses") + f", decimal={self.decimal!r}" * bool(self.decimal)
            is_gains = flag in ("gains", "losses")
            keywords["gains" if is_gains else flag] = f"gw.read_gains({name!r}{further})" if is_gains else repr(name)
        call = f"gw.load({self.saved_rule.name!r}).revise" if self.saved_rule else "gw.fit"
        arguments = "".join(f"    {line},\n" for line in (cases, *map("=".join, keywords.items())))
        return f"import gainwise as gw\n\nrule = {call}(\n{arguments})\nrule.save({self.rule_name!r})"

    @property
    def rule_name(self) -> str:
        """A revised rule must not take its parent's place."""
        if self.saved_rule is None:
            return "rule.json"
        return self.saved_rule.name if self.only_opens else f"{self.saved_rule.stem}-revised.json"

    @property
    def decimal(self) -> str | None:
        """The command applies --decimal to the gain table too."""
        return self.cases.reading.get("decimal") if self.cases else None


def flags(options: Mapping[str, Any]) -> Iterator[str]:
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if isinstance(value, dict):
            pairs = [f"{key}={text}" for key, text in value.items()]
            value = [",".join(pairs)] if name == "prior" else pairs
        for text in value if isinstance(value, list) else [value]:
            yield flag if text is True else f"{flag} {shlex.quote(str(text))}"


def _filled(texts: Mapping[str, str]) -> dict[str, str]:
    return {name: text for name, text in texts.items() if text}
