"""Names a file's format from its first bytes, so that no reader takes it for what it is not."""

import codecs
import re
from collections.abc import Collection

from dryas.errors import InputError
from dryas.formats.compression import refuse_packed
from dryas.formats.files import open_bytes, suffix_of

PHYLIP_MATRIX = "a matrix in PHYLIP's format"
PHYLIP_ALIGNMENT = "an alignment in PHYLIP's format"
# Each pattern is narrow, since a table may start with almost anything.
BINARY = {
    "Parquet": rb"PAR1\x15",
    "NumPy's .npy": rb"\x93NUMPY",
    "Arrow or Feather": rb"ARROW1\0|FEA1\0",
    "Avro": rb"Obj\x01",
    "HDF5": rb"\x89HDF",
    "NetCDF": rb"CDF[\x01\x02\x05]",
    "Excel, .npz or another zip archive": rb"PK\x03\x04",
    "Excel": rb"\xd0\xcf\x11\xe0",
    "SQLite": rb"SQLite format 3\0",
    "pickle": rb"\x80[\x02-\x05]",
    "R data": rb"(RDX\d\n)?X\n\0\0",
    "MATLAB": rb"MATLAB \d\.\d MAT-file",
    "BAM": rb"BAM\x01",
    "PDF": rb"%PDF-\d",
}
TEXT = {
    "a Git LFS pointer": rb"version https://git-lfs",
    "HTML": rb"(?i)<(!doctype html|html[ >]|table[ >])",
    "GraphML": rb"(?s)<.*<graphml[ >]|<graphml[ >]",
    "GEXF": rb"(?s)<.*<gexf[ >]|<gexf[ >]",
    "XML": rb"(?s)<\?xml|<[\w:]+\s+[\w:]+=[\"']|<\w+>\s*<(\w+)[ >].*?(</\1|/)>",
    "RDF": rb"@prefix |<\w+:\S+> <\w+:\S+> .* \.\s",
    "RTF": rb"\{\\rtf",
    "JSON": rb'(\[\s*)*\{\s*".*?"\s*:|\[\s*[\[\n]\s*[-\d"\[]|\[[-\d"][^]\n]*,.*\]\s*(\n|$)',
    "a table drawn for the screen": rb"(.*\|.*\n)?[ :|+]*--[-: ]*[|+][-:|+ ]*\n|shape: \(.*\n\xe2",
    "ARFF": rb"(?i)(%.*\n\s*)*@relation ",
    "LIBSVM": rb"(#.*\n)*[-+]?[\d.]+ (qid:\d+ )?\d:[-\d.e]+ \d+:[-\d.e]+( \d+:|\s*\n)",
    "TSPLIB": rb"(?s)NAME ?:.*_SECTION",
    "a mesh or point cloud": rb"ply\nformat |OFF\n\d+ \d+ \d+|# \.PCD ",
    "Matrix Market": rb"(?i)%%MatrixMarket",
    "Pajek": rb"(?i)(%.*\n\s*)*\*(vertices +\d|network\b)",
    "GML": rb"((#|Creator |Version ).*\n\s*)*graph\s*\[",
    "DOT": rb'(?s)((/\*.*?\*/|//[^\n]*)\s*)*(strict )?(di)?graph\s*("[^"]*"|\w*)\s*\{\s*[^\s\'}]',
    "DIMACS": rb"(c\b.*\n\s*)*p +(edges?|sp|max|min|col|asn|tw) +\d+ +\d+",
    "LEDA": rb"(#.*\n\s*)*LEDA\.GRAPH",
    "UCINET DL": rb"(?i)dl[\s,]+n[rc]?\s*=",
    "NetworkX's multiline adjacency list": rb"(#.*\n)*(\S+ \d+\n)+\S+ \{('.*)?\}\n",
    "a graph drawn for the screen": rb"\xe2\x95[\x99\x9f]\xe2\x94\x80",
    "GDF": rb"nodedef>",
    "graph6": rb">>(graph|sparse)6<<",
    "PIR": rb">([PF]1|[DR][LC1]|N[13]|XX);[^=\n]*\n.*\n[^>]*(\*|$)",
    "FASTA": rb">.*\n[-A-Za-z*]+(\n[-A-Za-z*]+)*\n(>|$)|>.*\n[-A-Za-z*]{50}",
    "FASTQ": rb"@.*\n[A-Za-z.]+\n\+",
    "SAM": rb"@(HD\tVN|SQ\tSN):",
    "GenBank": rb"LOCUS {4,}\S+ +\d+ (bp|aa)",
    "EMBL or Swiss-Prot": rb"ID {3}\S+.* (BP|AA)\.\n",
    "Clustal": rb"CLUSTAL .*alignment",
    "Stockholm": rb"# STOCKHOLM ",
    PHYLIP_MATRIX: rb"\d+ *\n[A-Za-z].{0,60}?[ \t]0(\.0*)?[ \t]+\d",
    PHYLIP_ALIGNMENT: rb"\d+ +\d+( +[A-Z])* *\n+(.{10}|\S+ ) *[-?A-Zacgtun]{10}[-?*A-Za-z ]*\n",
    "MAF": rb"##maf ",
    "XMFA": rb"#FormatVersion Mauve",
    "MSF": rb"!![AN]A_MULTIPLE_ALIGNMENT|PileUp\s",
    "NEXUS": rb"(?i)#NEXUS\b",
}
# Nothing in these tells them from lists of edges or of neighbours.
BY_SUFFIX = {".sif": "SIF", ".lgl": "LGL", ".metis": "METIS", ".tgf": "TGF", ".g6": "graph6"}
_READERS = {
    "Parquet": "read_parquet",
    "NumPy's .npy": "read_npy",
    "JSON": "read_json",
    "FASTA": "read_fasta",
    "FASTQ": "read_fasta",
}


def format_name(path: str) -> str | None:
    """None for any format that is not known here, delimited text among them."""
    with open_bytes(path) as file:
        if not file.peek(2).startswith(b"PK"):  # which may be Excel's
            refuse_packed(path, file)
        start = file.read(4096).removeprefix(codecs.BOM_UTF8).lstrip().replace(b"\r\n", b"\n")
    names = (name for name, pattern in (BINARY | TEXT).items() if re.match(pattern, start))
    return next(names, BY_SUFFIX.get(suffix_of(path)))


def refuse_other_formats(path: str, wanted: str, accepted: Collection[str] = ()) -> None:
    """`wanted` completes "save it as …"."""
    if (name := format_name(path)) and name not in accepted:
        reader = f", or read it with dryas.{_READERS[name]}" if name in _READERS else ""
        raise InputError(f"{path} is {name}; save it as {wanted}{reader}")
