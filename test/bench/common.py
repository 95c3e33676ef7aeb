from support.paths import CACHE, PRELOAD, TRIPLET

GPERFTOOLS_LIBS = CACHE / "gperftools/usr/lib" / TRIPLET
OURS = {"LD_PRELOAD": PRELOAD}
THEIRS = {"LD_PRELOAD": GPERFTOOLS_LIBS / "libprofiler.so.0", "LD_LIBRARY_PATH": GPERFTOOLS_LIBS}


def row(label, *cells):
    print(f"{label:<44}" + "".join(f"{cell!s:>16}" for cell in cells), flush=True)
