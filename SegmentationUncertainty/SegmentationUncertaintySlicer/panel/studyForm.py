"""The fields of one study, made from its declaration."""

from typing import Any

from SegmentationUncertaintyLib.core.declarations import Form
from SegmentationUncertaintyLib.core.options import Options
from SegmentationUncertaintyLib.core.study import Study
from SegmentationUncertaintyLib.io.input_files import input_of, regrouped, spread_out
from SegmentationUncertaintyLib.methods.kinds import NnUNet
from SegmentationUncertaintySlicer.examinations import LABEL_MAP, MULTI_VOLUME, SEGMENTATION, SEQUENCE, VOLUME
from SegmentationUncertaintySlicer.panel import fields
from SegmentationUncertaintySlicer.panel.fields import Field
from SegmentationUncertaintySlicer.panel.matching import Matching
from SegmentationUncertaintySlicer.panel.memory import Memory
from SegmentationUncertaintySlicer.panel.state import Choice
from SegmentationUncertaintySlicer.record import PART_MARK

NODE_CLASSES = {Form.SCAN: [VOLUME], Form.SEGMENTATION: [SEGMENTATION, LABEL_MAP, VOLUME]}
SOURCES = {"sequence": "{} in the scene", "folder": "{} in a DICOM folder", "file": "{} in a 4D file"}
MOST_OPINIONS = 10
NETWORK_TIP = "A folder in nnUNet_results, with plans.json and the folds."
OPINION_TIP = "The same structures from another tool, fold or reader. Their disagreement is the uncertainty."


class StudyForm(fields.Form):
    """`selectors` hold nodes, by the name of their input; `sources` also paths.

    `further` are the optional selectors: more opinions of an input, and segmentations to judge.
    """

    def __init__(self, study: Study, memory: Memory) -> None:
        super().__init__()
        self.study, self._memory, self._all = study, memory, list[Field]()
        self._sequence = next(iter(study.inputs_of(Form.SEQUENCE)), "")
        self.selectors: dict[str, Field] = {}
        if self._sequence:
            label, tip = study.inputs[self._sequence].label, study.inputs[self._sequence].help
            sources = {key: text.format(label) for key, text in SOURCES.items()}
            self.source = self._field("source", "Given as", fields.choice(sources | {"volumes": "Volumes"}))
            self._all.remove(self.source)
            kinds = fields.node(SEQUENCE, MULTI_VOLUME), fields.path(folder=True), fields.path(folder=False)
            self.sequences = {
                key: self._field(key, label, field, tip) for key, field in zip(SOURCES, kinds, strict=True)
            }
            self.selectors[self._sequence] = self.sequences["sequence"]
        for role, given in study.inputs.items():
            if role != self._sequence:
                field = fields.node(*NODE_CLASSES[given.form])
                self.selectors[role] = self._field(role, given.label, field, given.help)
        self.further: dict[str, Field] = {}
        for name, given in study.all_inputs.items():
            rows = {name: (given.label, given.help)} if name in study.judged_inputs else {}
            if given.takes_several:
                roles = list(spread_out({name: [*range(MOST_OPINIONS)]}))[1:]
                word = f"{name.partition('_')[0].upper()} opinion" if len(study.phases) > 1 else "Opinion"
                rows |= {role: (f"{word} {number}", OPINION_TIP) for number, role in enumerate(roles, 2)}
            for role, (label, tip) in rows.items():
                self.further[role] = self._field(role, label, fields.node(*NODE_CLASSES[given.form]), tip)
        self.sources, self.settings = list(self._all), {}
        for setting in study.settings.values():
            key, decimals = setting.option.replace("-", "_"), int(setting.kind is float)
            unit = f" {setting.unit}".rstrip()
            field = fields.optionalNumber(*setting.limits, unset="Not given", suffix=unit, decimals=decimals)
            self.settings[key] = self._field(key, setting.label, field, setting.help)
        self.lesions = None
        if study.lesions and study.lesions.on_request:
            self.lesions = self._field("lesions", "Lesions", fields.check("List separate pieces"))
        methods = fields.choice({own.name: own.label for own in study.methods if not own.pools_masks})
        self.method = self._field("method", "Method", methods, "The first is the default.")
        self.network = self._field("network", "nnU-Net", fields.path(folder=True), NETWORK_TIP)
        self.matching = Matching(study, memory.parameters, memory.changed)
        self.addWide(self.matching.widget)

    def inputs(self) -> dict[str, Field]:
        """Return the fields of the inputs that go with the chosen source and method."""
        source = self.source.read() if self._sequence else None
        sets = self.study.input_sets_for(self.study.method_named(self.method.read()))
        chosen = next((roles for roles in sets if (self._sequence in roles) == (source in SOURCES)), ())
        unused = {role for roles in self.study.input_sets for role in roles}.difference(chosen)
        given = self.selectors | ({self._sequence: self.sequences[source]} if source in SOURCES else {})
        return {role: field for role, field in given.items() if role not in unused}

    def refresh(self) -> Choice:
        study, inputs = self.study, self.inputs()
        further = self._furtherOffered(inputs)
        # Several opinions are a method of their own.
        isPooled = any(field.read() for role, field in further.items() if role not in study.judged_inputs)
        isOwnNetwork = not isPooled and self.method.read() == NnUNet.name
        inUse = inputs | further | ({} if isPooled else {"method": self.method})
        inUse |= {"model": self.network} if isOwnNetwork else {}
        inUse |= {"lesions": self.lesions} if self.lesions else {}
        for (key, field), setting in zip(self.settings.items(), study.settings.values(), strict=True):
            if all(need in inputs or need not in study.inputs for need in setting.needs):
                inUse[key] = field
        for field in self._all:
            self.setShown(field.widget, field in inUse.values())
        arguments = {name: field.read() for name, field in inUse.items()}
        if isPooled:
            chosen = regrouped({role: given for role, given in arguments.items() if given})
            arguments["method"] = study.method(study.options_for(Options(), chosen)).name
        unjudged = [study.input_label(name) for name in study.judged_inputs if not arguments[name]]
        lacking = f"Choose {unjudged[0]} too." if 0 < len(unjudged) < len(study.judged_inputs) else ""
        if isOwnNetwork and not arguments["model"]:
            lacking = "Choose the folder of the trained nnU-Net."
        if study.structures:
            masks = [mask for role in further if (mask := arguments[role])]
            arguments |= self.matching.refresh(masks, None if masks else arguments.get("model"))
        self.setShown(self.matching.widget, self.matching.isNeeded)
        lacking = study.what_is_lacking(inputs, [*filter(arguments.get, inputs)]) or lacking
        return Choice(study, arguments, lacking, self.matching.isNeeded)

    def _furtherOffered(self, inputs: dict[str, Field]) -> dict[str, Field]:
        """Offer the opinions that are chosen, and one more."""
        offered, isOpen = {}, {name: bool(field.read()) for name, field in inputs.items()}
        for role, field in self.further.items():
            name = input_of(role)
            if role == name or (name in isOpen and (field.read() or isOpen[name])):
                offered[role] = field
                isOpen[name] = isOpen.get(name, True) and bool(field.read())
        return offered

    def choose(self, role: str, node: Any) -> None:
        if node and self._sequence and self.refresh().lacking:
            self.source.write("sequence" if role == self._sequence else "volumes")
        self.selectors[role].write(node)

    def clear(self, *, withSettings: bool) -> None:
        for field in (*self.sources, *(self.settings.values() if withSettings else ())):
            field.write(None)

    def usersChoices(self) -> dict[str, Any]:
        chosen = {role: selector.read() for role, selector in self.selectors.items()}
        return {role: node for role, node in chosen.items() if node and not node.GetAttribute(PART_MARK)}

    def _field(self, key: str, label: str, field: Field, tip: str = "") -> Field:
        self.add(label, field.widget, tip[:1].upper() + tip[1:])
        self._all.append(field)
        return self._memory.keep(f"{self.study.name}.{key}", field)
