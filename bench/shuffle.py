"""The bytes that Spark shuffles for each line of a log: `python -m bench.shuffle LOG`."""

import os
import sys

from pyspark.sql import SparkSession

import logkin

os.environ["PYSPARK_PYTHON"] = sys.executable
with SparkSession.builder.master("local[2]").getOrCreate() as session:
    lines = logkin.count(sys.argv[1], metrics="requests").item()
    logkin.kpi(sys.argv[1], spark=session)
    shuffled = session.sparkContext._jsc.sc().statusStore().executorList(True).head().totalShuffleWrite()
    print(f"kpi shuffles {shuffled / lines:.1f} bytes a line")
