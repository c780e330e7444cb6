"""The commands for teeth, as functions on files."""

from tf_meshcnn.teeth.jobs.analyse import analyse_files
from tf_meshcnn.teeth.jobs.compare import compare_files
from tf_meshcnn.teeth.jobs.demo import demo
from tf_meshcnn.teeth.jobs.evaluate import evaluate
from tf_meshcnn.teeth.jobs.segment import segment_files
from tf_meshcnn.teeth.jobs.study import analyse_study, compare_study

__all__ = ["analyse_files", "analyse_study", "compare_files", "compare_study", "demo", "evaluate", "segment_files"]
