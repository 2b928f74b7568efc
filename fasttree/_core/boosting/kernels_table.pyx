"""Apart from `cpu`, so that only a program that boosts loads these."""

from ..base.cpu_dispatch import register

register("boosting", <size_t>&boosting)
