// What the tests of each cloud's images share.
import { daysAgo, FakeAws, image, setVariables } from "../../support/aws";

export const al2023 = (day: string, { minor = "1.34", kind = "x86_64-standard" } = {}) =>
  `amazon-eks-node-al2023-${kind}-${minor}-v${day}`;

/** Call it inside `describe`: each test's changes to the environment are undone. */
export function useEnvironment() {
  const outside = { ...process.env };
  afterEach(() =>
    setVariables(
      Object.fromEntries(Object.keys({ ...process.env, ...outside }).map((it) => [it, outside[it]])),
    ),
  );
}

/** Call it inside `describe`. Each test has a fake of its own. */
export function useAws(cloud: "aws" | "eks", onStart: (aws: FakeAws) => void) {
  let aws: FakeAws;
  useEnvironment();
  beforeEach(async () => {
    aws = await FakeAws.start(cloud);
    aws.pageSize = 2;
    setVariables({ ...aws.env, AWS_SDK_UA_APP_ID: aws.env.IN_PREVIEW_AWS_SDK_UA_APP_ID });
    onStart(aws);
  });
  afterEach(() => aws.close());

  function publish(
    name: string,
    { kubelet = "1.34.3", containerd = "2.*", days = 10, ...more }: Record<string, unknown> = {},
  ) {
    const id = `ami-${String(aws.images.size).padStart(17, "0")}`;
    const made = image(name, String(kubelet), /arm64|aarch64/.test(name) ? "arm64" : "x86_64");
    const Description = made.Description.replace("2.*", String(containerd));
    aws.images.set(id, { ...made, Description, CreationDate: daysAgo(Number(days)), ...more });
    return id;
  }
  return publish;
}
