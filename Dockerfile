FROM python:3.12-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY capacity capacity
COPY dashboard dashboard
COPY templates templates
COPY static static
RUN python -m venv /opt/nodegap \
    && /opt/nodegap/bin/pip install --no-cache-dir --constraint constraints.txt .
# python-hcl2 caches its grammar beside its code, where the running user cannot write.
RUN /opt/nodegap/bin/python -c "import hcl2; hcl2.loads('')"

FROM python:3.12-slim
COPY --from=build /opt/nodegap /opt/nodegap
# For PDF reports, whose names may be in any script.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends fonts-liberation fonts-droid-fallback \
    && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --create-home nodegap && install -d -o nodegap -m 700 /data
ENV PATH=/opt/nodegap/bin:$PATH NODEGAP_DATA_DIR=/data PYTHONUNBUFFERED=1
USER 10001
WORKDIR /home/nodegap
EXPOSE 8000
CMD ["gunicorn", "dashboard.wsgi", "--bind", "0.0.0.0:8000", "--workers", "2", "--threads", "4"]
