from tests.support.buckets import Minio, StorageEmulator
from tests.support.engines.files import Csv, csv_text


class S3Object(Csv):
    store, key = Minio, "t.csv"

    def __init__(self, servers, folder):
        super().__init__(servers, folder)
        self.bucket = servers.get(self.store).new_bucket()
        self.env, self.endpoint = self.bucket.env, f"{self.bucket.url}/{self.key}"

    def execute(self, text):
        self.bucket.put(self.key, text)


class StorageFolder(S3Object):
    store, key = StorageEmulator, "t"

    def create(self, table, columns, rows, key=()):
        self.bucket.put("t/_SUCCESS", "")
        for part in range(3):
            self.bucket.put(f"t/part-{part}.csv", csv_text(columns, rows[part::3]))


ENGINES = {"s3": S3Object, "gs-folder": StorageFolder}
