"""Scores for captions and for annotations."""

from nearsight.metrics._annotation import annotation_scores
from nearsight.metrics._captions import CaptionScorer, CaptionScores, coco_results

__all__ = ["CaptionScorer", "CaptionScores", "annotation_scores", "coco_results"]
