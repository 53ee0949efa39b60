FROM python:3.12-slim
ENV HF_HOME=/opt/models PROVENANCE_GUARD_HOME=/data MEM0_DIR=/data/mem0 MEM0_TELEMETRY=False

COPY . /src
RUN pip install --no-cache-dir "/src[mcp,workers,llm]"
# The models are baked in, so a container needs no network.
RUN provenance-guard fetch && chmod -R a+rX "$HF_HOME"
ENV HF_HUB_OFFLINE=1

RUN useradd --create-home guard && install -d -o guard /data
USER guard
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=60s CMD ["python", "-c", "import httpx; httpx.get('http://127.0.0.1:8000/health', trust_env=False).raise_for_status()"]
ENTRYPOINT ["provenance-guard"]
# It refuses to start without PROVENANCE_GUARD_TOKENS.
CMD ["serve", "--host", "0.0.0.0"]
