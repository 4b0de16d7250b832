"""The study, its scans and its method."""

from typing import Any

import slicer

from SegmentationUncertaintyLib.catalogue import BRAIN, CARDIAC, MASK, Study
from SegmentationUncertaintyLib.results import wording
from SegmentationUncertaintySlicer.guessing import originOf, roleOf
from SegmentationUncertaintySlicer.handover import LABEL_MAP, SEGMENTATION
from SegmentationUncertaintySlicer.panel import fields
from SegmentationUncertaintySlicer.panel.fields import Field, Form
from SegmentationUncertaintySlicer.panel.memory import Memory
from SegmentationUncertaintySlicer.panel.state import Choice, State
from SegmentationUncertaintySlicer.record import PART_MARK
from SegmentationUncertaintySlicer.result import SceneResult

VOLUME = "vtkMRMLScalarVolumeNode"
SEQUENCE = "vtkMRMLSequenceNode"
MOST_TYPED = 999
OFFERED_MARK = "SegmentationUncertainty.Offered"


class StudyForm(Form):
    """The fields of one study. `selectors` are those that a guess can fill, by the name of their input."""

    methodTip = "The first measures best."

    def __init__(self, study: Study, memory: Memory) -> None:
        super().__init__()
        self.study, self._memory = study, memory
        self.selectors: dict[str, Field] = {}
        self.addFields()
        methods = {name: wording.METHOD_LABELS[name] for name in study.methods}
        self.method = self.field("method", "Method", fields.choice(methods), self.methodTip)

    def field(self, key: str, label: str, field: Field, tip: str = "") -> Field:
        self.add(label, field.widget, tip)
        return self._memory.keep(f"{self.study.name}.{key}", field)

    def addFields(self) -> None:
        raise NotImplementedError

    def arguments(self) -> dict[str, Any]:
        return {role: selector.read() for role, selector in self.selectors.items()}

    def whatIsLacking(self) -> str | None:
        raise NotImplementedError

    def refresh(self) -> None:
        """Show the fields that apply."""

    def choose(self, role: str, node: Any) -> None:
        self.selectors[role].write(node)


class BrainForm(StudyForm):
    def addFields(self) -> None:
        for role, tip in (
            ("t1c", "T1 with contrast. Shows the core and the enhancing tumour."),
            ("flair", "This or T2 shows the whole tumour."),
            ("t2", "This or FLAIR shows the whole tumour."),
            ("t1", "T1 without contrast. Helps to tell enhancement from what is bright already."),
        ):
            self.selectors[role] = self.field(role, wording.INPUT_LABELS[role], fields.node(VOLUME), tip)

    def whatIsLacking(self) -> str | None:
        if not any(self.selectors[role].read() for role in ("t1c", "flair", "t2")):
            return "Choose a T1c, a FLAIR or a T2. All four scans give the best result."
        return None


class CardiacForm(StudyForm):
    def addFields(self) -> None:
        sources = {
            "sequence": "Cine in the scene",
            "folder": "Cine in a DICOM folder",
            "file": "Cine in a 4D file",
            "volumes": "Two volumes: ED and ES",
        }
        self.source = self.field("source", "Short axis", fields.choice(sources))
        self.cines = {
            "sequence": self.field("sequence", "Sequence", fields.node(SEQUENCE), "A volume for each phase."),
            "folder": self.field("folder", "Folder", fields.path(folder=True), "All slices and phases."),
            "file": self.field("file", "File", fields.path(folder=False), "NIfTI, NRRD or MetaImage."),
        }
        self.selectors["cine"] = self.cines["sequence"]
        self.frames = {}
        for phase, label in wording.PHASE_LABELS.items():
            self.selectors[phase] = self.field(phase, label.capitalize(), fields.node(VOLUME))
            self.frames[f"{phase}_frame"] = self.field(
                f"{phase}_frame",
                f"{phase.upper()} frame",
                fields.optionalNumber(0, MOST_TYPED, unset="Automatic"),
                f"The frame of {label}, counted from 0.",
            )
        tip = "With both height and weight, values are also indexed to body surface."
        self.body = {
            name: self.field(
                name,
                name.capitalize(),
                fields.optionalNumber(1, MOST_TYPED, unset="Not given", suffix=f" {unit}", decimals=1),
                tip,
            )
            for name, unit in (("height", "cm"), ("weight", "kg"))
        }

    def _inUse(self) -> dict[str, Field]:
        if self.source.read() == "volumes":
            return {phase: self.selectors[phase] for phase in wording.PHASE_LABELS}
        return {"cine": self.cines[self.source.read()], **self.frames}

    def arguments(self) -> dict[str, Any]:
        return {name: field.read() for name, field in (self._inUse() | self.body).items()}

    def whatIsLacking(self) -> str | None:
        given = self.arguments()
        if "cine" in given:
            return None if given["cine"] else "Choose the short-axis cine."
        return None if given["ed"] and given["es"] else "Choose the volumes at end diastole and end systole."

    def refresh(self) -> None:
        for field in (*self.cines.values(), *self.selectors.values(), *self.frames.values()):
            self.setShown(field.widget, any(field is one for one in self._inUse().values()))

    def choose(self, role: str, node: Any) -> None:
        if node and self.whatIsLacking():
            self.source.write("sequence" if role == "cine" else "volumes")
        super().choose(role, node)


class MaskForm(StudyForm):
    methodTip = "The CRF examines your segmentation. A U-Net that you have trained makes one: give its Model."

    def addFields(self) -> None:
        for role, kinds, tip in (
            ("image", [VOLUME], "A volume of any modality."),
            (
                "mask",
                [SEGMENTATION, LABEL_MAP, VOLUME],
                "A segmentation, a label map, or probabilities from 0 to 1.",
            ),
        ):
            self.selectors[role] = self.field(role, role.capitalize(), fields.node(*kinds), tip)

    def _takesMask(self) -> bool:
        return self.method.read() == "crf"

    def arguments(self) -> dict[str, Any]:
        return super().arguments() if self._takesMask() else {"image": self.selectors["image"].read()}

    def whatIsLacking(self) -> str | None:
        if all(self.arguments().values()):
            return None
        if self._takesMask():
            return "Choose the image, and a segmentation of it from any tool or drawn by hand."
        return "Choose the image, and under Advanced the model."

    def refresh(self) -> None:
        self.setShown(self.selectors["mask"].widget, self._takesMask())


class ScansSection:
    def __init__(self, state: State) -> None:
        self._state, memory = state, state.memory
        forms = BrainForm(BRAIN, memory), CardiacForm(CARDIAC, memory), MaskForm(MASK, memory)
        self.forms = {one.study.name: one for one in forms}
        labels = wording.STUDY_LABELS | {MASK.name: "A segmentation that I have"}
        self.study = memory.keep("study", fields.choice(labels))
        self.postOperative = memory.keep("post_operative", fields.check("The patient has had surgery here"))
        self._form = Form("Scans")
        self._form.add("Study", self.study.widget)
        for form in self.forms.values():
            self._form.addWide(form.widget)
        self._form.add(
            "Post-operative",
            self.postOperative.widget,
            "Nothing is calibrated for such scans, so the result gives sample ranges.",
        )
        self.widget = self._form.widget
        state.adopted.append(self._adopted)
        state.closing.append(lambda: setattr(self.widget, "collapsed", False))

    @property
    def current(self) -> StudyForm:
        return self.forms[self.study.read()]

    def refresh(self) -> None:
        general = {"method": self.current.method.read(), "post_operative": self.postOperative.read()}
        lacking = self.current.whatIsLacking() or ""
        self._state.choice = Choice(self.study.read(), self.current.arguments() | general, lacking)
        for form in self.forms.values():
            form.refresh()
            self._form.setShown(form.widget, form is self.current)

    def guess(self) -> None:
        """Offer each new scan, once, to the empty selector that its name suggests."""
        for node in (*slicer.util.getNodesByClass(VOLUME), *slicer.util.getNodesByClass(SEQUENCE)):
            if node.GetAttribute(PART_MARK) or node.GetAttribute(OFFERED_MARK):
                continue
            if role := _roleOf(node):
                node.SetAttribute(OFFERED_MARK, "1")
                self._offer(role, node)

    def _adopted(self, result: SceneResult) -> None:
        """Let the user try Apply on the demo's scans, unless others are chosen."""
        self.widget.collapsed = True
        form = self.forms[BRAIN.name]
        scans = {role: result.node(role) for role in form.selectors}
        if all(one and one.GetAttribute(PART_MARK) for one in scans.values()) and not _usersChoices(form):
            for role, scan in scans.items():
                form.choose(role, scan)

    def _offer(self, role: str, node: Any) -> None:
        form = next(one for one in self.forms.values() if role in one.selectors)
        chosen = _usersChoices(form)
        if role in chosen or any(one is node or originOf(one) != originOf(node) for one in chosen.values()):
            return
        if not _usersChoices(self.current) and not self.current.arguments().get("cine"):
            self.study.write(form.study.name)
        # This also clears away the phantom.
        for other in form.selectors.keys() - chosen.keys():
            form.choose(other, node if other == role else None)
        self.widget.collapsed = False


def _roleOf(node: Any) -> str | None:
    if node.GetClassName() == SEQUENCE:
        return "cine" if node.GetDataNodeClassName() == VOLUME else None
    return roleOf(node.GetName() or "") if node.GetClassName() == VOLUME else None


def _usersChoices(form: StudyForm) -> dict[str, Any]:
    chosen = {role: selector.read() for role, selector in form.selectors.items()}
    return {role: node for role, node in chosen.items() if node and not node.GetAttribute(PART_MARK)}
