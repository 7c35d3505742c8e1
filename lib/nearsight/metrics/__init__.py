"""Scores for captions."""

from nearsight.metrics._captions import CaptionScorer, CaptionScores, coco_results

__all__ = ["CaptionScorer", "CaptionScores", "coco_results"]
