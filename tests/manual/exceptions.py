"""The manual's commands that cannot run as they are printed, and the flags in it that are not profkit's."""

from typing import NamedTuple


class Excuse(NamedTuple):
    reason: str
    near_form: str = ":"


NOT_AS_PRINTED = {
    "./dev test": Excuse("It is what runs this test."),
    "./dev demo": Excuse("It installs packages, and builds.", '"$CHECKOUT/examples/demo/run.sh"'),
    "PROFKIT_SEEDS=0:200 ./dev test tests/test_differential.py -n auto": Excuse(
        "It takes many minutes.",
        'PROFKIT_SEEDS=0:200 python3 -m pytest --collect-only "$CHECKOUT/tests/test_differential.py" | grep -F 199]',
    ),
    "sudo apt install ./profkit_*.deb": Excuse("It changes the system. tests/install gives dpkg a root of its own."),
    "cmake -B build": Excuse("The folder is in use.", 'cmake -S "$CHECKOUT" -B another-build'),
    "cmake --build build": Excuse("It takes minutes, and `./dev test` has just done it."),
    "pip install ./python": Excuse("It changes the system. tests/cluster installs the package in a venv."),
    "profkit-cluster merge --scheduler=tcp://head:8786 --failure-mode=all --max-loss=1 s3://fleet/today/ -o app.afdo": (
        Excuse(
            "The scheduler and the bucket are on other machines. tests/cluster has a scheduler on this one.",
            'profkit-cluster merge --workers=1 --failure-mode=all --max-loss=1 "file://$PWD/hosts/" -o app.afdo',
        )
    ),
    "profkit gen --kernel --binary=vmlinux --perfdata=perf.data -o kernel.afdo": Excuse(
        "It needs a kernel with debug information, and the right to sample it. tests/gen has a small stand-in.",
        "profkit gen --kernel --binary=vmlinux --perfdata=perf.data -o kernel.afdo --help",
    ),
}

# Flags with two dashes that the pages name by themselves, with the program that takes them.
FLAGS_OF_OTHERS = {
    "--cap-add": "docker",
    "--copt": "bazel",
    "--fdo_optimize": "bazel",
    "--local-directory": "dask worker",
    "--pgo-verify-bfi": "LLVM's passes",
    "--section-order": "mold",
    "--static": "pkg-config",
    "--wrap": "the linker",
}
