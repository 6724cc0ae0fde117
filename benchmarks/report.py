"""Rewrites the tables and charts of the docs from benchmarks/results."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from statistics import geometric_mean

import matplotlib.pyplot as plt

HERE = Path(__file__).parent
DOCS = HERE.parent / "docs"
BYTES_PER_US = 3.04e6
"""An H100's measured copy bandwidth."""
CASES = json.loads((HERE / "workloads.json").read_text())


def load(suite: str, op: str | None = None) -> list[dict]:
    results = json.loads((HERE / "results" / f"{suite}.json").read_text())["results"]
    return [result for result in results if op in (None, result["op"])]


def table(header: list[str], rows: Iterable[list]) -> str:
    def cell(value: object) -> str:
        if not isinstance(value, float):
            return "" if value is None else str(value)
        return f"{value:,.0f}" if value >= 100 else f"{value:.1f}"

    lines = [header, ["---"] * len(header), *([cell(value) for value in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def best_peer(result: dict) -> tuple[float, str]:
    """The fastest of the stored peer and those of the same run."""
    known = next(c["best_known"] for c in CASES[result["op"]] if c["name"] == result["case"])
    ran = ((us, name) for name, us in result["us"].items() if is_peer(name))
    return min((known["us"], f"{known['peer']}, stored"), *ran)


def is_peer(name: str) -> bool:
    return not name.startswith("our") and not name.endswith("cold")


def speedup(result: dict) -> float:
    return best_peer(result)[0] / result["us"]["ours"]


def over(result: dict, *peers: str) -> float:
    """The speed-up over the fastest of `peers`, or of all that ran."""
    times = result["us"]
    return (
        min(times[name] for name in peers or filter(is_peer, times) if name in times)
        / times["ours"]
    )


def spread(ratios: Iterable[float]) -> list[str]:
    ratios = list(ratios)
    return [f"{value:.2f}x" for value in (geometric_mean(ratios), min(ratios))]


NAMES = {"sort_nms": "`sort` with counts", "scan": "`cumsum`", "renormalize": "`probabilities`"}


def name_of(op: str) -> str:
    return NAMES.get(op, f"`{op}`")


def summary() -> str:
    groups = {op: load("workloads", op) for op in CASES}
    return table(
        ["operation", "over the best peer", "worst case", "over PyTorch", "worst case"],
        (
            [
                name_of(op),
                *spread(map(speedup, rs)),
                *spread(over(r, "PyTorch", "torchvision") for r in rs),
            ]
            for op, rs in groups.items()
        ),
    )


def workloads() -> str:
    def row(result: dict) -> list:
        times, (us, peer) = result["us"], best_peer(result)
        return [
            *(result[key] for key in ("op", "case", "shape")),
            result["bytes"] / BYTES_PER_US,
            times["ours"],
            times.get("PyTorch") or times["torchvision"],
            times.get("CUB"),
            f"{us:,.4g} ({peer})",
            f"{speedup(result):.2f}x",
            times["ours, cold"],
            times.get("PyTorch, cold"),
        ]

    header = ["op", "case", "shape", "floor", "ours", "PyTorch", "CUB", "best peer", "speed-up"]
    return table([*header, "ours, cold", "PyTorch, cold"], map(row, load("workloads")))


def plain(results: list[dict]) -> str:
    """Every time of every case."""
    names = list(dict.fromkeys(name for result in results for name in result["us"]))
    rows = ([r["op"], r["case"], *(r["us"].get(name) for name in names)] for r in results)
    return table(["op", "case", *names], rows)


def relative(results: list[dict], base: str) -> str:
    """Each time over the one called `base`, which another table has."""
    names = list(dict.fromkeys(name for r in results for name in r["us"] if name != base))

    def cell(times: dict, name: str) -> str | None:
        return f"{times[name] / times[base]:.2f}x" if name in times else None

    rows = ([r["op"], r["case"], *(cell(r["us"], name) for name in names)] for r in results)
    return table(["op", "case", *names], rows)


def gains(suite: str) -> str:
    rows = ([f"`{r['op']}`", r["case"], f"{over(r, 'ours without it'):.2f}x"] for r in load(suite))
    return table(["path", "measured on", "gain"], rows)


def against_peers(results: list[dict], *peers: str) -> list:
    worst = min(results, key=lambda result: over(result, *peers))
    return [len(results), *spread(over(r, *peers) for r in results), worst["case"]]


SPREAD = ["cases", "speed-up", "worst", "where"]


def sweeps() -> str:
    pairs = [("sort", "PyTorch"), ("topk", "PyTorch"), ("topk", "our sort")]
    rows = ([op, peer, *against_peers(load("sweep", op), peer)] for op, peer in pairs)
    return table(["op", "against", *SPREAD], rows)


def by_operation(suite: str) -> str:
    ops = dict.fromkeys(r["op"] for r in load(suite) if any(map(is_peer, r["us"])))
    return table(["op", *SPREAD], ([op, *against_peers(load(suite, op))] for op in ops))


def real_data() -> str:
    """Each kind is listed after the random keys of its type, whose name is that type."""

    def row(result: dict) -> list:
        ratios, random = {}, 0.0
        for kind, us in result["us"].items():
            if re.fullmatch(r"(int|float)\d+", kind):
                random = us
            else:
                ratios[kind] = us / random
        worst = max(ratios, key=ratios.get)
        typical = geometric_mean(ratios.values())
        return [result["op"], result["case"], f"{typical:.2f}x", f"{ratios[worst]:.2f}x", worst]

    return table(
        ["op", "case", "time over random keys'", "worst", "where"], map(row, load("real_data"))
    )


def ragged() -> str:
    def row(result: dict) -> list:
        times, larger = result["us"], "ten times the size"
        pytorch = min(us for name, us in times.items() if name.startswith("PyTorch"))
        pairs = (
            (times.get(f"ours, {larger}"), times["ours"]),
            (result.get(f"scratch, {larger}"), result["scratch"]),
        )
        growth = (f"{after / before:.1f}x" if after and before else None for after, before in pairs)
        sizes = result["op"], result["case"], f"{result['keys']:,}"
        return [*sizes, times["ours"], pytorch, times.get("CUB"), f"{over(result):.2f}x", *growth]

    header = ["op", "case", "keys", "ours", "PyTorch", "CUB", "speed-up", "time", "scratch"]
    return table(header, (row(r) for r in load("ragged") if r["op"] != "windows"))


def shapes() -> str:
    def row(result: dict) -> list:
        times, named = result["us"], (result[key] for key in ("op", "case", "shape"))
        peers = times["PyTorch"], times.get("CUB")
        return [
            *named,
            result["bytes"] / BYTES_PER_US,
            times["ours"],
            *peers,
            f"{over(result):.2f}x",
        ]

    header = ["op", "case", "shape", "floor", "ours", "PyTorch", "CUB", "speed-up"]
    return table(header, map(row, load("shapes")))


def detectors() -> str:
    results = load("detectors")
    rows = (
        [r["op"], r["case"], *(us / 1000 for us in r["us"].values()), r["waits"], r.get("matches")]
        for r in results
    )
    return table(["model", "", *results[0]["us"], "waits", "matches"], rows)


def machines() -> str:
    suites: dict[str, list[str]] = {}
    for file in sorted((HERE / "results").glob("*.json")):
        suites.setdefault(json.loads(file.read_text())["machine"], []).append(f"`{file.stem}`")
    return "\n".join(f"- {machine}: {', '.join(names)}." for machine, names in suites.items())


def draw_workloads() -> None:
    results = load("workloads")[::-1]
    _, axes = plt.subplots(figsize=(8, 12), layout="constrained")
    colours = [f"C{list(CASES).index(result['op'])}" for result in results]
    names = [f"{result['op']} {result['case']}" for result in results]
    bars = axes.barh(names, [speedup(result) - 1 for result in results], left=1, color=colours)
    axes.bar_label(bars, [f"{speedup(result):.2f}" for result in results], padding=2)
    axes.set(xscale="log", xlim=(0.65, 150), xlabel="speed-up over the best peer, H100")
    axes.margins(y=0.01)
    plt.savefig(DOCS / "workloads.svg", metadata={"Date": None})


def draw_summary() -> None:
    _, axes = plt.subplots(figsize=(8, 2.8), layout="constrained")
    means = {op: geometric_mean(map(speedup, load("workloads", op))) for op in CASES}
    ops = sorted(means, key=means.get)
    bars = axes.barh([name_of(op).replace("`", "") for op in ops], [means[op] for op in ops])
    axes.bar_label(bars, fmt="%.1fx", padding=2)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xlabel="speed-up over the best peer on an H100, geometric mean")
    axes.margins(x=0.08, y=0.02)
    plt.savefig(DOCS / "summary.svg", metadata={"Date": None})


def draw_sweep() -> None:
    _, panels = plt.subplots(1, 3, figsize=(13, 4), sharey=True, layout="constrained")
    sorts, topks = load("sweep", "sort"), load("sweep", "topk")
    for panel, batch in zip(panels, ("small", "large"), strict=False):
        for dtype in ("float16", "float32", "float64"):
            line = [r for r in sorts if (r["dtype"], r["batch"]) == (dtype, batch)]
            panel.loglog([r["length"] for r in line], [over(r) for r in line], label=dtype)
        title = "sort, one row" if batch == "small" else "sort, 16M elements or two rows"
        panel.set(title=title, xlabel="row length")
    for dtype in ("float16", "float32"):
        points = [r for r in topks if r["dtype"] == dtype]
        panels[2].loglog([r["k"] / r["length"] for r in points], [over(r) for r in points], ".")
    panels[2].set(title="top-k, rows of 8 to 64M", xlabel="k / row length")
    for panel in panels:
        panel.axhline(1, color="black", linewidth=0.8)
    panels[0].set(ylabel="speed-up over PyTorch, H100")
    panels[0].legend()
    plt.savefig(DOCS / "sweep.svg", metadata={"Date": None})


def main() -> None:
    sections = {
        "summary": summary(),
        "workloads": workloads(),
        "shapes": shapes(),
        "logprobs": plain(load("serving", "logprobs")),
        "bitmask": relative(load("serving", "bitmask"), "ours without a mask"),
        "detect options": plain(load("detect_options")),
        "detectors": detectors(),
        "ragged": ragged(),
        "windows": plain(load("ragged", "windows")),
        "cpu ragged": by_operation("ragged_cpu"),
        "sweeps": sweeps(),
        "patterns": relative(load("patterns", "sort") + load("patterns", "topk"), "normal"),
        "savings": relative(load("patterns", "outputs"), "both")
        + "\n\n"
        + relative(load("patterns", "counts"), "all"),
        "tiers": relative(load("tiers"), "ours"),
        "gains": gains("paths"),
        "cpu gains": gains("paths_cpu"),
        "compiled": plain(load("compiled")),
        "overhead": plain(load("overhead")),
        "math": plain(load("tensor_math")),
        "detection": plain(load("detection")),
        "cpu summary": by_operation("cpu"),
        "cpu detection": plain(load("cpu", "unlimited")),
        "layouts": by_operation("layouts"),
        "real data": real_data(),
        "logits": plain(load("patterns", "sample")),
        "cpu": plain(
            [r for op in ("argsort", "topk", "concat", "nms", "sample") for r in load("cpu", op)]
        ),
        "machines": machines(),
    }
    for page in (DOCS / "performance.md", DOCS / "architecture.md", HERE.parent / "README.md"):
        page.write_text(
            re.sub(
                r"(<!-- ([\w ]+) -->\n).*?(<!-- end -->)",
                lambda match: f"{match[1]}{sections[match[2]]}\n{match[3]}",
                page.read_text(),
                flags=re.DOTALL,
            )
        )
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "fixed"})
    draw_summary()
    draw_workloads()
    draw_sweep()


if __name__ == "__main__":
    main()
