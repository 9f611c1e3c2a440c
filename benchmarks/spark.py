"""The job of peers.py in Spark MLlib, in local mode, beside segmill. It needs pyspark and Java.

python -m benchmarks.spark
"""

import subprocess
import sys
import threading
import time
from contextlib import suppress
from functools import partial, reduce

import psutil

from benchmarks.harness import (
    HERE,
    TEN_FEATURES,
    Cost,
    best,
    customers_job,
    from_empty,
    generated,
    heading,
    row,
    workbench,
)


def spark_job(path: str, out: str) -> None:
    """Written as an expert would: sweep and fit on a cached sample, then one pass to assign."""
    from pyspark.ml.clustering import KMeans
    from pyspark.ml.evaluation import ClusteringEvaluator
    from pyspark.ml.feature import VectorAssembler
    from pyspark.sql import SparkSession
    from pyspark.sql import functions as f

    settings = {
        "spark.driver.memory": "4g",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": "2",
    }
    spark = SparkSession.builder.master("local[*]").config(map=settings).getOrCreate()
    rows = spark.read.parquet(path)
    drawn = rows.sample(100_000 / rows.count(), seed=0).cache()
    moments = drawn.select(
        *(figure(c) for c in TEN_FEATURES for figure in (f.avg, f.stddev))
    ).head()
    z = {
        f"z{n}": (f.col(c) - moments[2 * n]) / moments[2 * n + 1]
        for n, c in enumerate(TEN_FEATURES)
    }

    def prepared(frame):
        frame = frame.withColumns(z).withColumn("is_outlier", f.greatest(*map(f.abs, z)) > 4)
        return VectorAssembler(inputCols=list(z), outputCol="features").transform(frame)

    sample = prepared(drawn).where(~f.col("is_outlier")).select("features").cache()
    models = {k: KMeans(k=k, seed=0).fit(sample) for k in range(2, 11)}
    for model in models.values():
        ClusteringEvaluator().evaluate(model.transform(sample))

    scored = models[5].transform(prepared(rows))
    squares = [
        reduce(
            lambda a, b: a + b,
            ((f.col(c) - x) * (f.col(c) - x) for c, x in zip(z, centre.tolist(), strict=True)),
        )
        for centre in models[5].clusterCenters()
    ]
    distance = f.sqrt(f.array(*squares)[f.col("prediction")]).alias("distance")
    scored.select("customer_id", "prediction", distance, "is_outlier").write.parquet(
        out, "overwrite"
    )
    scored.groupBy("prediction").agg(f.count("*"), *map(f.avg, TEN_FEATURES)).collect()
    spark.stop()


def with_its_jvm(command: list[object]) -> Cost:
    """Memory is sampled over the process and its children, since the JVM is one of them."""
    began, peak = time.perf_counter(), 0
    process = psutil.Popen(list(map(str, command)), cwd=HERE.parent, stderr=subprocess.DEVNULL)
    waiting = threading.Thread(target=process.wait)
    waiting.start()
    while waiting.is_alive():
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        waiting.join(0.25)
    if process.returncode:
        raise SystemExit("The Spark job failed.")
    return Cost(time.perf_counter() - began, peak / 1e9, "")


def main() -> None:
    with workbench() as folder:
        customers_job(folder, file := generated(folder, "customers", 10_000_000))
        command = [sys.executable, "-m", "benchmarks.spark", file, folder / "spark.parquet"]
        theirs, ours = with_its_jvm(command), best(partial(from_empty, folder))
    heading("Work", "segmill", "Spark MLlib", "Speed", "Memory", "Target")
    speed, memory = theirs.seconds / ours.seconds, ours.gigabytes / theirs.gigabytes
    row("10M customers", ours, theirs, f"{speed:.1f}×", f"{memory:.0%}", "5×, 25%")


if __name__ == "__main__":
    spark_job(*sys.argv[1:]) if sys.argv[1:] else main()
