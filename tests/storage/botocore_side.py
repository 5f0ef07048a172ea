"""For each line of input, which is an environment in JSON, prints the access key that botocore finds there."""

import json
import os
import sys

import botocore.loaders
import botocore.session

loader = botocore.loaders.create_loader()  # shared, since reading its data is most of the work
for line in sys.stdin:
    os.environ.clear()
    os.environ.update(json.loads(line))
    session = botocore.session.Session()
    session.register_component("data_loader", loader)
    print(session.get_credentials().get_frozen_credentials().access_key, flush=True)
