# The image of the repair CronJob; see docs/cluster-access.md.
FROM node:22-slim AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build && node scripts/image-dependencies.js && npm prune --ignore-scripts

FROM node:22-slim
WORKDIR /app
COPY --from=build /app/package.json ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
USER 1000
ENTRYPOINT ["node", "/app/dist/cli/main.js"]
CMD ["repair", "--in-cluster"]
