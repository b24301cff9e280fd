"""A pretrained image-text encoder, such as SigLIP or CLIP."""

from collections.abc import Sequence
from functools import cached_property
from threading import Lock
from typing import TYPE_CHECKING, Any

import numpy as np

from sizerun.errors import InputError, needing
from sizerun.messages import Setting
from sizerun.runtime.arrays import Floats

if TYPE_CHECKING:
    from PIL.Image import Image

BATCH = 16

_MOST_REMEMBERED = 20_000


class Encoder:
    """Is loaded when first used, from safetensors alone, and runs no code of the model's."""

    def __init__(self, name: str) -> None:
        """`name` is the model's hub name or folder."""
        self.name = name
        self.remembered: dict[str, Floats] = {}
        self._lock = Lock()

    def images(self, images: Sequence["Image"]) -> Floats:
        """A vector of length 1 for each of some `images`."""
        with self._lock:
            return self._run("get_image_features", self._parts[1](images=images, return_tensors="pt"))

    def texts(self, texts: Sequence[str]) -> Floats:
        """A vector of length 1 for each of some `texts`. Those of recent texts are remembered."""
        with self._lock:
            if len(self.remembered) > _MOST_REMEMBERED:
                self.remembered.clear()
            new = [text for text in dict.fromkeys(texts) if text not in self.remembered]
            for batch in (new[first : first + BATCH] for first in range(0, len(new), BATCH)):
                model, _, tokenizer = self._parts
                length = model.config.text_config.max_position_embeddings  # SigLIP learned on padded text
                tokens = tokenizer(batch, padding="max_length", max_length=length, truncation=True, return_tensors="pt")
                self.remembered.update(zip(batch, self._run("get_text_features", tokens), strict=True))
            return np.array([self.remembered[text] for text in texts])

    def _run(self, method: str, inputs: Any) -> Floats:
        model = self._parts[0]
        import torch

        with torch.inference_mode():
            vectors = getattr(model, method)(**inputs.to(model.device)).pooler_output.float()
            return torch.nn.functional.normalize(vectors).cpu().numpy()

    @cached_property
    def _parts(self) -> tuple[Any, Any, Any]:
        """The model, its image processor and its tokenizer."""
        with needing("assistant"):
            import torch
            import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        gpu = torch.cuda.is_available()
        safe = {"trust_remote_code": False}
        # Where the processor has bfloat16 it is several times as fast, and elsewhere far slower.
        on_cpu = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
        dtype = torch.float16 if gpu else on_cpu
        try:
            model = transformers.AutoModel.from_pretrained(self.name, use_safetensors=True, dtype=dtype, **safe)
            if not hasattr(model, "get_text_features"):
                raise ValueError("it is not an image-text model")
            processor = transformers.AutoProcessor.from_pretrained(self.name, **safe)
        except (OSError, ValueError) as error:
            raise InputError(
                f'The encoder "{self.name}" cannot be loaded ({str(error).splitlines()[0][:200]}). Give ',
                Setting("encoder"),
                " a hub name or a folder, or none to use photos only for display",
            ) from error
        return model.to("cuda" if gpu else "cpu").eval(), processor.image_processor, processor.tokenizer
