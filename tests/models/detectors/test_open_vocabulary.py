import numpy as np
import pytest
import torch

from showtell.models.detectors.open_vocabulary import PROMPT, OpenVocabularyDetector, best_of_each_class
from showtell.models.devices import Compute
from showtell.models.options import Pretrained
from tests.detectors import noise, save_owl


@pytest.mark.parametrize("family", ["Owlv2", "OwlViT"])
@pytest.mark.parametrize("size", [(120, 70), (70, 120)])
def test_each_class_gets_the_boxes_that_the_processor_gives_it_alone(tmp_path, family, size):
    model, processor = save_owl(tmp_path, family)
    classes, pictures = ["pan", "egg", "leek"], [noise(*size, seed) for seed in range(2)]
    detector = OpenVocabularyDetector(Pretrained(name=str(tmp_path)), classes, Compute())
    getattr(detector.model, family.lower()).text_model = None  # the names are encoded by now
    for picture, found in zip(pictures, detector.detect(pictures, 0.05), strict=True):
        for label, name in enumerate(classes):
            with torch.no_grad():
                outputs = model(**processor(text=[PROMPT.format(name)], images=picture, return_tensors="pt"))
            [theirs] = processor.post_process_grounded_object_detection(outputs, 0.05, [size[::-1]])
            boxes, scores = theirs["boxes"].numpy(), theirs["scores"].numpy()
            inside = (boxes[:, :2] + boxes[:, 2:] < 2 * np.array(size)).all(1)
            ours = found.where(found.labels == label)
            assert inside.sum() >= 8 and inside.all() == (family == "OwlViT")
            np.testing.assert_allclose(ours.corners, boxes[inside].clip(0, size * 2), atol=1e-3)
            np.testing.assert_allclose(ours.scores, scores[inside], atol=1e-5)


def test_hundreds_of_surer_classes_crowd_out_no_box_and_duplicates_go():
    corners = torch.tensor([[0.0, 0, 10, 10], [1, 0, 10, 10], [20, 20, 30, 30]])
    scores = torch.full((3, 400), 0.9)
    scores[:, 7] = torch.tensor([0.1, 0.2, 0.04])
    found = best_of_each_class(corners, scores, (40, 40), min_score=0.05)
    assert found.corners[found.labels == 7].tolist() == [[1, 0, 10, 10]]
