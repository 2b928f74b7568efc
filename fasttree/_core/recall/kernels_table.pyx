"""Apart from `cpu`, so that only a program with a Recall Tree loads these."""

from ..base.cpu_dispatch import register

register("recall", <size_t>&recall)
