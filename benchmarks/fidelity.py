"""How far 100,000 generated tasks are from Google 2011, on the window that was fitted and on one that was not."""

import tempfile
from pathlib import Path

import coldchain
from benchmarks.measuring import traces


def show(label, subject, profile):
    report = coldchain.fidelity(subject, profile).set_index("field")
    gap = abs(report["value"]["correlation"] - report["source"]["correlation"])
    print(f"| {label} | {report['ks']['duration']:.3f} | {report['ks']['memory']:.3f} | {gap:.3f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        whole, early, late = (
            coldchain.ingest("google-2011", traces() / "google-2011", Path(folder, parts), parts=parts)
            for parts in ("0-9", "0-4", "5-9")
        )
        print("| Instance | KS, duration | KS, memory | Gap in rank correlation |")
        for label, source, options in (
            ("Defaults, full profile", whole, {}),
            ("Defaults, summary", "bundled:google-2011", {}),
            ("`--families 50`", whole, {"families": 50}),
            ("`--durations per-family`", whole, {"durations": "per-family"}),
            ("`--popularity jobs`", whole, {"popularity": "jobs"}),
        ):
            show(label, coldchain.generate(source, tasks=100_000, **options), whole)
        show("Fitted to parts 0–4, against parts 5–9", coldchain.generate(early, tasks=100_000), late)
        show("The real parts 0–4, against parts 5–9", early, late)
