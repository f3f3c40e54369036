"""Start an installed ``medcbir serve``, and fetch its page and all that the page names."""

import json
import re
import subprocess
import sys
from http.cookiejar import CookieJar
from urllib.parse import urljoin, urlsplit
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

command, index = sys.argv[1:]
serve = [command, "serve", index, "--port", "0", "--no-browser"]
with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as server:
    try:
        link = server.stdout.readline().strip()
        opener = build_opener(ProxyHandler({}), HTTPCookieProcessor(CookieJar()))

        def fetch(address):
            url = urlsplit(urljoin(link, address))._replace(query=urlsplit(link).query)
            return opener.open(url.geturl(), timeout=120).read().decode()

        files = re.findall(r'(?:src|href)="([^"#:]+\.(?:js|css))"', fetch(link))
        assert files
        assert all(map(fetch, files))
        print(files, json.loads(fetch("/api/info")))
    finally:
        server.terminate()
