FROM python:3.11-slim-bookworm

# The GPU profile passes `tensorflow[and-cuda]`.
ARG EXTRA=""
RUN --mount=target=/source pip install --no-cache-dir --constraint /source/constraints.txt /source $EXTRA

RUN useradd --uid 1000 --create-home cropward && install -d -o cropward -g cropward -m 700 /data
USER 1000
WORKDIR /data
VOLUME /data
ENV CROPWARD_HOME=/data HF_HOME=/data/huggingface KERAS_HOME=/data/keras

EXPOSE 8642
HEALTHCHECK --interval=10s --timeout=5s --start-period=90s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8642/healthz')"]
ENTRYPOINT ["cropward"]
CMD ["serve", "--host", "0.0.0.0"]
