"""Scores for captions and for annotations."""

from nearsight.metrics._captions import CaptionScorer, CaptionScores, coco_results
from nearsight.metrics.annotation import annotation_scores

__all__ = ["CaptionScorer", "CaptionScores", "annotation_scores", "coco_results"]
