"""A trained encoder as timm or torchvision builds it, with the lines that do so."""

import re
from dataclasses import replace

from framework.architectures.encoders import Backbone, library_of
from framework.engine_api.engine import LibraryModel
from framework.engines.lightning.models import public
from framework.engines.lightning.weights import import_weights
from framework.workloads.inference.script import arguments


def library_model(backbone: Backbone, image_size: int) -> LibraryModel:
    model = replace(backbone.model, pretrained=False)
    with public.explain_load_errors(library_of(model), model.name) as library:
        if library_of(model) == "timm":
            name, options = public.Timm.arguments(library, model, image_size, classify=False)
            net = library.create_model(name, **options)
            code = f"model = timm.create_model({name!a}, {arguments(**options)})"
        else:
            name, options = public.Torchvision.arguments(library, model, image_size)
            whole = library.models.get_model(name, **options)
            net, _, path = public.without_classifier(whole)
            code = f"model = torchvision.models.get_model({name!a}, {arguments(**options)})\n"
            attribute = re.sub(r"\.(\d+)", r"[\1]", path)
            cut = net is whole
            code += f"model.{attribute} = torch.nn.Identity()" if cut else "model = model.features"
    import_weights(net, backbone.arrays)
    return LibraryModel(net.eval(), f"import {library_of(model)}\n\n{code}")
