"""The protein network of Sachs et al. (2005), with and without the interventions."""

import argparse

import common

import bnpost as bp

PARENTS = {
    "PKA": ["PKC"],
    "Raf": ["PKC", "PKA"],
    "P38": ["PKC", "PKA"],
    "Jnk": ["PKC", "PKA"],
    "Mek": ["PKC", "PKA", "Raf"],
    "Erk": ["Mek", "PKA"],
    "Akt": ["Erk", "PKA"],
    "PIP3": ["Plcg"],
    "PIP2": ["Plcg", "PIP3"],
}
VALIDATED = [(parent, child) for child, parents in PARENTS.items() for parent in parents]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="a CSV of the 11 proteins at three levels")
    parser.add_argument("--column", default="intervened", help="the column naming the protein set")
    options = parser.parse_args()
    readings = {
        "with interventions": bp.read_cases(options.data, interventions=options.column),
        "without": bp.read_cases(options.data, ignore=[options.column]),
    }
    summary, edges = [], {}
    for label, cases in readings.items():
        best = bp.search(cases, method="exact", prior=bp.BDeu(1))
        post, seconds = common.timed(bp.learn, cases, method="exact", prior=bp.BDeu(1))
        edges[label] = post.edge_probabilities()
        summary.append(
            {
                "cases": label,
                "validated network": f"{bp.log_evidence(VALIDATED, cases, prior=bp.BDeu(1)):.4f}",
                "optimum": f"{bp.log_evidence(best, cases, prior=bp.BDeu(1)):.4f}",
                "its edges": len(best.edges),
                "validated among them": len(set(best.edges) & set(VALIDATED)),
                "validated above 0.5": sum(int(edges[label].loc[e] > 0.5) for e in VALIDATED),
                "seconds to learn": seconds,
            }
        )
    print(common.hardware(), end="\n\n")
    common.print_table(summary)
    common.print_table(
        {"edge": " → ".join(edge)} | {label: f"{edges[label].loc[edge]:.3f}" for label in edges}
        for edge in VALIDATED
    )


if __name__ == "__main__":
    main()
