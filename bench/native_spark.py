"""The PySpark DataFrame peers: `python -m bench.native_spark kpi|pairs INPUT OUTPUT`."""

import sys

from pyspark import StorageLevel
from pyspark.sql import SparkSession
from pyspark.sql import functions as F


def kpi(spark, source, target):
    quoted = F.split("value", '"')
    head, request = F.split(quoted[0], " "), F.split(F.get(quoted, 1), " ")
    hits = spark.read.text(source).select(
        head[0].alias("ip"),
        F.substring(F.get(head, 3), 2, 14).alias("hour"),
        F.get(request, 1).alias("url"),
        F.substring(F.get(quoted, 2), 2, 3).try_cast("int").alias("status"),
        F.lower(F.get(F.split(F.get(quoted, 3), "/"), 2)).alias("domain"),
        F.get(quoted, 5).alias("agent"),
    )
    hits = hits.where("status < 400").drop("status").persist(StorageLevel.MEMORY_AND_DISK)
    urls = hits.groupBy("url", "ip").count().groupBy("url").agg(F.sum("count").alias("pv"), F.count("*").alias("ips"))
    urls = urls.cache()
    hour = F.date_format(F.to_timestamp("hour", "dd/MMM/yyyy:HH"), "yyyyMMddHH")
    browser = F.regexp_extract("agent", r"(Edg|Firefox|Chrome|Safari|\w+bot|curl)/", 1)
    tables = {
        "pv": urls.select("url", "pv"),
        "ip": urls.select("url", "ips"),
        "time": hits.groupBy("hour").count().select(hour.alias("key"), "count"),
        "browser": hits.groupBy("agent").count().groupBy(browser.alias("key")).sum("count"),
        "domain": hits.groupBy("domain").count(),
    }
    for name, table in tables.items():
        table.sort(table.columns[0]).write.csv(f"{target}/{name}", sep="\t")


def pairs(spark, source, target):
    lists = spark.read.csv(source, sep="\t", schema="user INT, friends STRING")
    links = lists.select("user", F.explode(F.split("friends", ",").cast("array<int>")).alias("friend")).distinct()
    a, b = (links.withColumnRenamed("user", name) for name in "ab")
    common = a.join(b, "friend").where("a < b").repartitionByRange(32, "a").groupBy("a", "b")
    rows = common.agg(F.array_sort(F.collect_list("friend")).alias("common")).sortWithinPartitions("a", "b")
    rows.select(F.concat_ws("-", "a", "b"), F.concat_ws(",", "common")).write.csv(target, sep="\t")


if __name__ == "__main__":
    settings = {"spark.driver.memory": "8g", "spark.sql.shuffle.partitions": "8", "spark.log.level": "OFF"}
    with SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as session:
        {"kpi": kpi, "pairs": pairs}[sys.argv[1]](session, *sys.argv[2:])
