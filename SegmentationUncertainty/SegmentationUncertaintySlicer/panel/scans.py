"""The study, its scans and its method."""

from typing import Any

import slicer

from SegmentationUncertaintyLib.catalogue import studies
from SegmentationUncertaintyLib.study import Form, Study
from SegmentationUncertaintySlicer.guessing import originOf, roleOf
from SegmentationUncertaintySlicer.handover import LABEL_MAP, SEGMENTATION, SEQUENCE, VOLUME
from SegmentationUncertaintySlicer.panel import fields
from SegmentationUncertaintySlicer.panel.fields import Field
from SegmentationUncertaintySlicer.panel.memory import Memory
from SegmentationUncertaintySlicer.panel.state import Choice, State
from SegmentationUncertaintySlicer.record import PART_MARK
from SegmentationUncertaintySlicer.result import SceneResult

OFFERED_MARK = "SegmentationUncertainty.Offered"
NODE_CLASSES = {Form.SCAN: [VOLUME], Form.SEGMENTATION: [SEGMENTATION, LABEL_MAP, VOLUME]}
SOURCES = {"sequence": "{} in the scene", "folder": "{} in a DICOM folder", "file": "{} in a 4D file"}


class StudyForm(fields.Form):
    """The fields that a study declares. `selectors` hold nodes, by the name of their input."""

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
            kinds = fields.node(SEQUENCE), fields.path(folder=True), fields.path(folder=False)
            self.sequences = {
                key: self._field(key, label, field, tip) for key, field in zip(SOURCES, kinds, strict=True)
            }
            self.selectors[self._sequence] = self.sequences["sequence"]
        for role, given in study.inputs.items():
            if role != self._sequence:
                field = fields.node(*NODE_CLASSES[given.form])
                self.selectors[role] = self._field(role, given.label, field, given.help)
        self.settings = {}
        for setting in study.settings.values():
            key, decimals = setting.option.replace("-", "_"), int(setting.kind is float)
            unit = f" {setting.unit}".rstrip()
            field = fields.optionalNumber(*setting.limits, unset="Not given", suffix=unit, decimals=decimals)
            self.settings[key] = self._field(key, setting.label, field, setting.help)
        methods = fields.choice({method.name: method.label for method in study.methods})
        self.method = self._field("method", "Method", methods, "The first is the default.")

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
        inUse = inputs | {"method": self.method}
        for (key, field), setting in zip(self.settings.items(), study.settings.values(), strict=True):
            if all(need in inputs or need not in study.inputs for need in setting.needs):
                inUse[key] = field
        for field in self._all:
            self.setShown(field.widget, field in inUse.values())
        arguments = {name: field.read() for name, field in inUse.items()}
        return Choice(study, arguments, study.what_is_lacking(inputs, [*filter(arguments.get, inputs)]))

    def choose(self, role: str, node: Any) -> None:
        if node and self._sequence and self.refresh().lacking:
            self.source.write("sequence" if role == self._sequence else "volumes")
        self.selectors[role].write(node)

    def usersChoices(self) -> dict[str, Any]:
        chosen = {role: selector.read() for role, selector in self.selectors.items()}
        return {role: node for role, node in chosen.items() if node and not node.GetAttribute(PART_MARK)}

    def _field(self, key: str, label: str, field: Field, tip: str = "") -> Field:
        self.add(label, field.widget, tip[:1].upper() + tip[1:])
        self._all.append(field)
        return self._memory.keep(f"{self.study.name}.{key}", field)


class ScansSection:
    def __init__(self, state: State) -> None:
        self._state, memory = state, state.memory
        self.forms = {name: StudyForm(study, memory) for name, study in studies().items()}
        labels = {name: study.label for name, study in studies().items()}
        self.study = memory.keep("study", fields.choice(labels))
        self.postOperative = memory.keep("post_operative", fields.check("After surgery"))
        self._form = fields.Form("Scans")
        self._form.add("Study", self.study.widget)
        self._form.addWide(*(form.widget for form in self.forms.values()))
        self._form.add("Post-operative", self.postOperative.widget, "No calibration covers such scans.")
        self.widget = self._form.widget
        state.adopted.append(self._adopted)
        state.closing.append(lambda: setattr(self.widget, "collapsed", False))

    @property
    def current(self) -> StudyForm:
        return self.forms[self.study.read()]

    def refresh(self) -> None:
        self._state.choice = self.current.refresh()
        self._state.choice.arguments["post_operative"] = self.postOperative.read()
        for form in self.forms.values():
            self._form.setShown(form.widget, form is self.current)

    def guess(self) -> None:
        """Offer each new scan, once, to the empty selector that its name suggests."""
        for node in (*slicer.util.getNodesByClass(VOLUME), *slicer.util.getNodesByClass(SEQUENCE)):
            if not (node.GetAttribute(PART_MARK) or node.GetAttribute(OFFERED_MARK)) and (
                role := roleOf(node)
            ):
                node.SetAttribute(OFFERED_MARK, "1")
                self._offer(role, node)

    def _adopted(self, result: SceneResult) -> None:
        """Let the user try Apply on the demo's scans, unless others are chosen."""
        self.widget.collapsed, form = True, self.forms[result.summary.study]
        for role, scan in result.inputs.items():
            if scan.GetAttribute(PART_MARK) and not form.usersChoices():
                form.choose(role, scan)

    def _offer(self, role: str, node: Any) -> None:
        form = next(form for form in self.forms.values() if role in form.selectors)
        chosen = form.usersChoices()
        if role in chosen or any(
            scan is node or originOf(scan) != originOf(node) for scan in chosen.values()
        ):
            return
        if not self.current.usersChoices() and self._state.choice.lacking:
            self.study.write(form.study.name)
        # This also clears away the phantom.
        for other in form.selectors.keys() - chosen.keys():
            form.choose(other, node if other == role else None)
        self.widget.collapsed = False
