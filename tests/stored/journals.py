"""The runs that left `search-1` and `cluster-1`. Each was stopped after two of its four blocks."""

import dryas

_GENE = "GATTACAGGCATGAGCCACCGCGCCCGGCCTAATTGTCAGTTCGATCCGTAAGCTTGACC"
_OTHER_STRAND = _GENE[::-1].translate(str.maketrans("ACGT", "TGCA"))
READS = [
    *(
        gene[:place] + "N" + gene[place + 1 :]
        for place in (9, 30, 50)
        for gene in (_GENE, _OTHER_STRAND)
    ),
    *(_GENE[start:] for start in (4, 0, 8)),
    *(_GENE[::-1][start:] for start in (2, 0, 6)),
]


def search(folder):
    limits = {"max_distance": 0.03, "min_coverage": 0.9, "strand": "both"}
    return dryas.apps.align(READS, top=2, details=True, output=folder / "hits.csv", **limits)


def cluster(folder):
    return dryas.apps.cluster(READS, strand="both", output=folder / "members.csv")
